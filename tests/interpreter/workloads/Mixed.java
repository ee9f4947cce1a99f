import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.regex.Pattern;

/** Work for Java: calls, objects, maps, strings, regular expressions and some arithmetic. */
public class Mixed {
    record Row(int id, String name, double score) {}

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 200; round++) {
            var rows = new ArrayList<Row>();
            for (int i = 0; i < 10000; i++) rows.add(new Row(i, "user" + i * 7919 % 1009, i / 7.0));
            var counts = new HashMap<String, Integer>();
            var names = Pattern.compile("user\\d+").matcher(rows.toString());
            while (names.find()) counts.merge(names.group(), 1, Integer::sum);
            rows.sort(Comparator.comparing(Row::name).thenComparing(Row::id));
            var common = rows.stream().filter(row -> counts.get(row.name()) > 9);
            System.out.println(common.mapToDouble(Row::score).sum() + " " + fibonacci(27));
        }
    }
}
