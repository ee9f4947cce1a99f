/** Spins in one method until it is killed. */
public class Hot {
    static int hotMethod(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 31 + i;
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (int sum = 0; ; ) sum += hotMethod(1000 + (sum & 1));
    }
}
