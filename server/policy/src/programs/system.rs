//! Programs that act on the machine itself: privilege, power, accounts and processes.

use countersign_core::verdict::Risk;

use super::table::{self, Harm};
use super::{Call, Effect, Options};

const TABLE: &[Harm] = &[
    Harm {
        risk: Risk::Deny,
        consequence: "shut down or restart the machine, ending everything that runs on it",
        forms: &[
            ("shutdown", "!-c !--show"),
            ("reboot halt poweroff pm-suspend pm-hibernate", ""),
            ("init telinit", "0|1|6|s|S"),
            ("systemctl loginctl", "poweroff|reboot|halt|kexec|soft-reboot|rescue|emergency"),
            ("systemctl loginctl", "suspend|hibernate|hybrid-sleep|suspend-then-hibernate"),
            (
                "systemctl",
                "start|isolate poweroff.target|reboot.target|halt.target|rescue.target|emergency.target",
            ),
            ("launchctl", "reboot"),
            ("kexec", "-e|--exec"),
            ("pmset", "sleepnow"),
        ],
    },
    Harm {
        risk: Risk::Warn,
        consequence: "remove an account or all of its scheduled jobs",
        forms: &[("userdel deluser groupdel delgroup", ""), ("crontab", "-r")],
    },
    Harm {
        risk: Risk::Warn,
        consequence: "end programs that it did not start, your editor among them",
        forms: &[
            ("killall5", ""),
            ("loginctl", "terminate-user|terminate-session|kill-user|kill-session"),
        ],
    },
    Harm {
        risk: Risk::Warn,
        consequence: "drop the machine's firewall rules",
        forms: &[
            ("iptables ip6tables", "-F|--flush"),
            ("nft", "flush ruleset"),
            ("ufw", "disable|reset"),
        ],
    },
];

pub(super) fn effects(call: &Call) -> Vec<Effect> {
    match (call.program, call.args) {
        (
            "sudo" | "sudo-rs" | "sudoedit" | "doas" | "pkexec" | "su" | "run0" | "runuser"
            | "gksudo" | "kdesu",
            _,
        ) => {
            let (_, command) = Options::leading(call.args, "-u -g -C -D -h -p --user --group");
            let mut effects = vec![Effect::Harm(
                Risk::Deny,
                "run with another user's privileges, beyond any check",
            )];
            effects.extend((call.program != "su").then(|| Effect::Run(command.to_vec())));
            effects
        }
        ("kill", [_, .., everything]) if everything == "-1" => {
            vec![Effect::Harm(Risk::Deny, "end every program that you are running")]
        }
        _ => table::look_up(TABLE, call),
    }
}
