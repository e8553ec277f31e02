//! The kill campaign: seeded SIGKILLs inside the server's operations, and checks of what a restart finds.
//!
//! A seed fixes the work and the aim of each kill. Where a kill lands also depends on timing, so that is read from
//! the disk afterwards and counted.

mod aftermath;
mod aim;
mod calls;
mod commands;
mod drafts;
mod rewinds;
mod rules;
mod turns;
mod undo;

use std::collections::BTreeMap;
use std::time::Instant;

use clap::Parser;
use fastrand::Rng;

#[derive(Parser)]
struct Options {
    #[arg(long)]
    kills: usize,
    #[arg(long)]
    seed: u64,
    /// The round to start with.
    #[arg(long, default_value_t = 0)]
    round: usize,
}

type Play = fn(&mut Round);

/// What each round does in a new world, and how many kills it takes. The list repeats.
const ROUNDS: &[(&str, Play, usize)] = &[
    ("turn", turns::play, 15),
    ("command", commands::play, 7),
    ("undo", undo::play, 11),
    ("rewind", rewinds::play, 5),
    ("rules", rules::play, 7),
    ("draft", drafts::play, 5),
];

pub struct Round {
    pub random: Rng,
    kills: usize,
    /// Where each kill landed. One that found nothing under way is checked, but is not listed.
    landed: Vec<String>,
}

impl Round {
    pub fn is_over(&self) -> bool {
        self.landed.len() >= self.kills
    }

    pub fn count(&mut self, place: impl Into<String>) {
        self.landed.push(place.into());
    }
}

fn main() {
    let Options { kills, seed, round: first } = Options::parse();
    aftermath::adopt_orphans();
    let (start, mut done, mut tally) = (Instant::now(), 0, BTreeMap::new());
    for (number, (name, play, share)) in ROUNDS.iter().cycle().enumerate().skip(first) {
        if done >= kills {
            break;
        }
        eprintln!("{done:>5} kills in {:>4} s; round {number}: {name}", start.elapsed().as_secs());
        let random = Rng::with_seed(seed.rotate_left(32) ^ number as u64);
        let mut round = Round { random, kills: (kills - done).min(*share), landed: Vec::new() };
        play(&mut round);
        done += round.landed.len();
        round.landed.into_iter().for_each(|place| *tally.entry((name, place)).or_insert(0) += 1);
    }
    tally.iter().for_each(|((name, place), count)| println!("{count:>5}  {name}: {place}"));
    println!("{done} kills with seed {seed} broke no promise, in {} s.", start.elapsed().as_secs());
}
