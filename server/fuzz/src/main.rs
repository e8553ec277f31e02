//! libFuzzer's entry points, for the target that `FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;
use std::{env, panic, ptr};

use countersign_fuzz::{TARGETS, Target, json_lines, shell};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET should name a target")
});

fuzz_target!(init: prepare(), |input: &[u8]| (TARGET.run)(input));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mutate_bytes = |bytes: &mut Vec<u8>| {
        let (size, room) = (bytes.len(), bytes.len() + 32);
        bytes.resize(room, 0);
        let size = fuzzer_mutate(bytes, size, room);
        bytes.truncate(size);
    };
    if TARGET.is_json_lines
        && !seed.is_multiple_of(8)
        && let Some(mutated) = json_lines::mutate(&data[..size], seed.into(), mutate_bytes)
        && mutated.len() <= max_size
    {
        data[..mutated.len()].copy_from_slice(&mutated);
        return mutated.len();
    }
    fuzzer_mutate(data, size, max_size)
});

fn prepare() {
    // libFuzzer's hook aborts, so a panic is a finding even where the code under test would catch it.
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(shell::is_in_parser) {
            abort(panic);
        }
    }));

    // With no stack of its own, libFuzzer's handler could not save an input that overflows the stack.
    let room = vec![0u8; 1 << 20].leak();
    let stack = libc::stack_t { ss_sp: room.as_mut_ptr().cast(), ss_size: room.len(), ss_flags: 0 };
    // SAFETY: the memory is never freed, and nothing else uses it.
    assert_eq!(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) }, 0);
}
