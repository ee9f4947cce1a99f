// Two threads that format, hash and sort.
use std::collections::HashMap;

#[inline(never)]
fn count_words(round: u64) -> usize {
    let mut counts: HashMap<String, u64> = HashMap::new();
    for i in 0..20_000 {
        *counts.entry(format!("word{}", i * round % 5003)).or_default() += 1;
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort();
    rows.len()
}

fn main() {
    let work = || (1..600).map(count_words).sum::<usize>();
    let other = std::thread::spawn(work);
    println!("{}", work() + other.join().unwrap());
}
