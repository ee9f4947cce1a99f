//! Parses Rust files with syn, and prints them again. The first argument is how many times.
use quote::ToTokens;

fn main() {
    let mut arguments = std::env::args().skip(1);
    let rounds: usize = arguments.next().unwrap().parse().unwrap();
    let texts: Vec<String> = arguments.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let mut length: usize = 0;

    for text in texts.iter().cycle().take(rounds * texts.len()) {
        if let Ok(file) = syn::parse_file(text) {
            length += file.to_token_stream().to_string().len();
        }
    }
    println!("{length}");
}
