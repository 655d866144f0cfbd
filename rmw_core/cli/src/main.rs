//! The `petrel` command. It sees every vendor's participants through discovery, and asks the Petrel
//! processes on its host for what only they know.

mod doctor;
mod echo;
mod ls;
mod multicast;
mod ros;
mod session;
mod system;
mod terminal;
mod top;

use clap::{arg, value_parser, Arg, ArgMatches, Command};
use petrel_dds::ParticipantConfig;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const FOUND_FAULT: u8 = 1;
const COULD_NOT_LOOK: u8 = 2;

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let number = text.trim().parse().ok().filter(|number| (0.05..=3600.0).contains(number));
    number.map(Duration::from_secs_f64).ok_or("it accepts seconds from 0.05 to 3600")
}

fn command() -> Command {
    let wait = |default: &'static str| -> Arg {
        arg!(--wait <SECONDS> "Look for at least this long")
            .overrides_with("wait")
            .value_parser(seconds)
            .default_value(default)
    };
    let count = |help: &'static str| -> Arg {
        arg!(-n --count <N>).help(help).value_parser(value_parser!(u64).range(1..))
    };
    let doctor = Command::new("doctor")
        .about("Say why nodes do not talk")
        .arg(arg!([TOPIC] "Look at this topic or service only"))
        // Longer than the 3 s between the announcements of Petrel and Fast DDS.
        .arg(wait("3.5"))
        .arg(arg!(--json "Print one JSON object"))
        .after_help("Exits with 0 if all is well, 1 on a fault, and 2 if it could not look.");
    let ls = Command::new("ls")
        .about("List hosts, participants, nodes, topics, and the path of each match")
        .arg(wait("1"))
        .arg(arg!(--dot "Print the graph for Graphviz").conflicts_with("json"))
        .arg(arg!(--json "Print one JSON object"));
    let top = Command::new("top")
        .about("Show the traffic of this host's Petrel processes, without subscribing")
        .arg(
            arg!(--interval <SECONDS> "The time between updates")
                .value_parser(seconds)
                .default_value("1"),
        )
        .arg(count("Stop after this many updates"))
        .arg(arg!(--json "Print each update as a JSON object on a line"));
    let echo = Command::new("echo")
        .about("Print the samples of a DDS topic whose writer offers its type")
        .arg(arg!(<TOPIC> "The topic's name"))
        .arg(count("Stop after this many samples"))
        .arg(arg!(--json "Print each sample as a JSON object on a line"));
    Command::new("petrel")
        .about("Looks at a ROS 2 or DDS system, whatever its vendors")
        .version(env!("CARGO_PKG_VERSION"))
        .after_help(
            "ROS_DOMAIN_ID, ROS_AUTOMATIC_DISCOVERY_RANGE, ROS_STATIC_PEERS, ROS_LOCALHOST_ONLY\n\
             and the PETREL_* variables apply, as they do to a node.",
        )
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([doctor, ls, top, echo])
}

fn run(name: &str, arguments: &ArgMatches) -> Result<ExitCode> {
    terminal::install_logger(petrel_dds::log_level()?);
    terminal::catch_interrupts();
    let config = ParticipantConfig::from_environment()?;
    let json = arguments.get_flag("json");
    let time = |name| *arguments.get_one::<Duration>(name).expect("it has a default");
    let topic = || arguments.get_one::<String>("TOPIC").map(|topic| topic.trim());
    let count = || arguments.get_one::<u64>("count").copied().unwrap_or(u64::MAX);
    match name {
        "doctor" if doctor::run(config.clone(), topic(), time("wait"), json)? => {
            return Ok(FOUND_FAULT.into())
        }
        "ls" => ls::run(config, time("wait"), json, arguments.get_flag("dot"))?,
        "top" => top::run(config.domain, time("interval"), count(), json)?,
        "echo" => echo::run(config, topic().expect("it is required"), count(), json)?,
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let matches = command().get_matches();
    let (name, arguments) = matches.subcommand().expect("one is required");
    run(name, arguments).unwrap_or_else(|error| {
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        terminal::remark(&error.to_string());
        COULD_NOT_LOOK.into()
    })
}
