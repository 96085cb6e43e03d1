#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sqlite_tidy::fuzz::log_lines(input));
