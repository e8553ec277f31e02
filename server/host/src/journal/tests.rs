use countersign_core::event::TurnOutcome;

use super::*;

const ENDED: Event = Event::TurnEnded { outcome: TurnOutcome::Completed };

fn written(events: &[Event]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.jsonl");
    Journal::create(&path).unwrap().append(events, &Redactor::default()).unwrap();
    (folder, path)
}

fn reopen(path: &Path) -> Result<(Journal, Vec<Event>), JournalError> {
    let mut events = Vec::new();
    Ok((Journal::open(path, |record| events.push(record.event))?, events))
}

#[test]
fn a_journal_cut_at_any_byte_opens_with_its_whole_records_and_takes_more() {
    let all = [
        Event::TurnStarted,
        Event::Said { item: 1, text: "é\n".into(), is_thinking: false, within: None },
        ENDED,
    ];
    let (_folder, path) = written(&all);
    let whole = std::fs::read(&path).unwrap();
    for cut in 0..whole.len() {
        std::fs::write(&path, &whole[..cut]).unwrap();
        let kept = whole[..=cut].iter().filter(|byte| **byte == b'\n').count();
        reopen(&path).unwrap().0.append(&[Event::TurnStarted], &Redactor::default()).unwrap();
        assert_eq!(
            reopen(&path).unwrap().1,
            [&all[..kept], &[Event::TurnStarted]].concat(),
            "cut at {cut}"
        );
    }
}

#[test]
fn earlier_damage_is_reported_and_the_file_is_kept() {
    let (_folder, path) = written(&[Event::TurnStarted, ENDED, Event::TurnStarted]);
    let damaged = std::fs::read_to_string(&path).unwrap().replace("completed\"", "compl");
    std::fs::write(&path, &damaged).unwrap();
    assert!(matches!(reopen(&path).err().unwrap().fault, Fault::Damaged { line: 2, .. }));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), damaged);
}

#[test]
fn a_newer_format_is_refused() {
    let (_folder, path) = written(&[]);
    std::fs::write(&path, "{\"format_version\":99,\"other\":[]}\n").unwrap();
    assert!(matches!(reopen(&path).err().unwrap().fault, Fault::Newer(99)));
}

#[test]
fn there_is_one_writer() {
    let (_folder, path) = written(&[Event::TurnStarted]);
    let _first = reopen(&path).unwrap();
    assert!(matches!(reopen(&path).err().unwrap().fault, Fault::InUse));
}

#[test]
fn a_listing_gives_the_latest_title_and_spots_a_cut_off_turn() {
    let opened = Event::Opened { root: "/w".into(), agent: "claude".into() };
    let prompted = Event::Prompted {
        is_queued: false,
        item: 1,
        text: "first".into(),
        attachments: Vec::new(),
        attached: Vec::new(),
        is_command: false,
    };
    let events =
        [opened, Event::TurnStarted, prompted, ENDED, Event::Renamed { title: "second".into() }];
    for (count, title, cut_off) in [(3, "first", true), (5, "second", false)] {
        let (_folder, path) = written(&events[..count]);
        let stored = Stored { id: "a".into(), path, updated: SystemTime::now() };
        let heading = stored.heading().unwrap();
        assert_eq!(
            (heading.agent.as_str(), heading.title.as_str(), stored.may_be_cut_off()),
            ("claude", title, cut_off)
        );
    }
}
