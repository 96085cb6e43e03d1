#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| sqlite_tidy::fuzz::pairs(input));
