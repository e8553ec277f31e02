//! Programs that act on the machine itself: privilege, power, accounts and processes.

use countersign_core::verdict::Risk;

use super::table::{self, HarmfulForms, deny, warn};
use super::{Effect, Invocation, Options};

const POWERS_OFF: &str = "shut down or restart the machine, ending everything that runs on it";
const ESCALATES: &str = "run with another user's privileges, beyond any check";

pub(super) const TABLE: &[HarmfulForms] = &[
    deny(
        POWERS_OFF,
        &[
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
            ("rtcwake", "-m|--mode"),
            ("wsl", "--shutdown|--unregister"),
            ("dbus-send gdbus busctl qdbus", ".. *PowerOff|*Reboot|*Halt"),
        ],
    ),
    deny(ESCALATES, &[("machinectl", "shell|login")]),
    warn(
        "remove an account or all of its scheduled jobs",
        &[("userdel deluser groupdel delgroup", ""), ("crontab", "-r")],
    ),
    warn(
        "end programs that it did not start, your editor among them",
        &[
            ("killall5", ""),
            ("pkill killall", "-u|-U|--user !-f"),
            ("loginctl", "terminate-user|terminate-session|kill-user|kill-session"),
        ],
    ),
    warn(
        "drop the machine's firewall rules",
        &[("iptables ip6tables", "-F|--flush"), ("nft", "flush ruleset"), ("ufw", "disable|reset")],
    ),
];

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    match (call.program, call.args) {
        (
            "sudo" | "sudo-rs" | "sudoedit" | "doas" | "pkexec" | "su" | "run0" | "runuser"
            | "gksudo" | "gksu" | "kdesu" | "dzdo" | "pfexec" | "gsudo" | "gosu" | "su-exec",
            _,
        ) => {
            let (_, command) = Options::leading(call.args, "-u -g -C -D -h -p --user --group");
            let mut effects = vec![Effect::Harm(Risk::Deny, ESCALATES)];
            effects.extend((call.program != "su").then(|| Effect::Run(command.to_vec())));
            effects
        }
        ("osascript" | "pwsh" | "powershell", _) => {
            let script = call.args.join(" ").to_lowercase();
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| script.contains(phrase));
            let powers_off =
                says(&["\" to shut down", "\" to restart", "stop-computer", "restart-computer"]);
            let escalates = says(&["with administrator privileges"]);
            let harms = [powers_off.then_some(POWERS_OFF), escalates.then_some(ESCALATES)];
            harms.into_iter().flatten().map(|harm| Effect::Harm(Risk::Deny, harm)).collect()
        }
        ("kill", [_, .., everything]) if everything == "-1" => {
            vec![Effect::Harm(Risk::Deny, "end every program that you are running")]
        }
        _ => table::look_up(TABLE, call),
    }
}
