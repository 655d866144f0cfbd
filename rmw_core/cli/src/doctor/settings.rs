//! Variables that rcl, which reads them for every ROS node, does not take as they are meant. It
//! minds case and white space, where Petrel does not.

use super::{Kind, Problem};
use petrel_dds::{DiscoveryRange, ParticipantConfig};

const RANGE: &str = "ROS_AUTOMATIC_DISCOVERY_RANGE";
const LOCALHOST_ONLY: &str = "ROS_LOCALHOST_ONLY";
const DOMAIN: &str = "ROS_DOMAIN_ID";

/// Gives a variable's value, which is empty if it is not set.
type Variables<'a> = &'a dyn Fn(&str) -> String;

pub(super) fn variable(name: &str) -> String {
    std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Nodes take a misspelt `OFF` for `LOCALHOST`, so there is something to see.
pub(super) fn for_looking(mut config: ParticipantConfig) -> ParticipantConfig {
    if config.range == DiscoveryRange::Off && variable(RANGE) != "OFF" {
        config.range = DiscoveryRange::Localhost;
    }
    config
}

/// For variables that Petrel has accepted.
pub(super) fn examine(get: Variables) -> Vec<Problem> {
    let discovery = if is_on(&get(LOCALHOST_ONLY)) { localhost_only(get) } else { range(get) };
    [discovery, domain(get), security(get)].into_iter().flatten().collect()
}

fn is_on(value: &str) -> bool {
    ["1", "on", "true", "yes"].iter().any(|word| word.eq_ignore_ascii_case(value.trim()))
}

fn misread(get: Variables, name: &str, effect: &str, remedy: impl Into<String>) -> Problem {
    Problem::new(Kind::Setting, format!("{name} holds {:?}, {effect}.", get(name)), remedy)
}

fn respell(meant: &str) -> String {
    match meant {
        "" => "Unset it.".into(),
        _ => format!("Set it to exactly {meant}, with no space or carriage return."),
    }
}

/// Whether rcl lets a node reach beyond its host.
fn is_open(range: &str) -> bool {
    ["", "SUBNET", "SYSTEM_DEFAULT"].contains(&range)
}

fn range(get: Variables) -> Option<Problem> {
    let (given, meant) = (get(RANGE), get(RANGE).trim().to_ascii_uppercase());
    (given != meant && meant != "LOCALHOST")
        .then(|| misread(get, RANGE, "which ROS nodes take as LOCALHOST", respell(&meant)))
}

fn localhost_only(get: Variables) -> Option<Problem> {
    // Distros are named in the order of the alphabet.
    let (effect, is_fault) = match get("ROS_DISTRO").as_str() {
        _ if !is_open(&get(RANGE)) => return None,
        _ if !get(LOCALHOST_ONLY).starts_with('1') => ("which ROS nodes take as off", true),
        "" => ("which ROS nodes ignore from Kilted on", false),
        distro if distro >= "kilted" => ("which this distro's nodes ignore", true),
        _ => return None,
    };
    let effect = format!("{effect}, so they reach the whole subnet");
    let remedy = format!("Set {RANGE}=LOCALHOST in its place.");
    Some(misread(get, LOCALHOST_ONLY, &effect, remedy).fault_if(is_fault))
}

/// rcl overlooks what follows the number, unless that is zero.
fn domain(get: Variables) -> Option<Problem> {
    let given = get(DOMAIN);
    let is_zero = given.trim().parse().unwrap_or(0) == 0;
    (is_zero && given.ends_with(char::is_whitespace))
        .then(|| misread(get, DOMAIN, "with which no ROS node starts", respell(given.trim())))
}

fn security(get: Variables) -> Option<Problem> {
    let switch = ("ROS_SECURITY_ENABLE", "true", "which ROS nodes take as off");
    let strategy = ("ROS_SECURITY_STRATEGY", "Enforce", "which ROS nodes take as Permissive");
    let (name, exact, effect) = match get(switch.0).as_str() {
        "true" if get(strategy.0).trim().eq_ignore_ascii_case(strategy.1) => strategy,
        given if is_on(given) => switch,
        _ => return None,
    };
    (get(name) != exact).then(|| misread(get, name, effect, respell(exact)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For variables written as `NAME=value,NAME=value`: a fault, a note or nothing.
    fn is_fault(variables: &str) -> Option<bool> {
        let get = |name: &str| {
            let value =
                variables.split(',').find_map(|pair| pair.strip_prefix(&format!("{name}=")));
            value.unwrap_or_default().to_owned()
        };
        examine(&get).first().map(|problem| problem.is_fault)
    }

    #[test]
    fn only_a_value_that_changes_what_nodes_do_is_a_fault() {
        for harmless in [
            "",
            "ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT",
            "ROS_AUTOMATIC_DISCOVERY_RANGE=localhost\r",
            "ROS_LOCALHOST_ONLY=false",
            "ROS_LOCALHOST_ONLY=1\r,ROS_DISTRO=jazzy",
            "ROS_LOCALHOST_ONLY=true,ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST",
            "ROS_DOMAIN_ID=42\r",
            "ROS_DOMAIN_ID= 0",
            "ROS_SECURITY_ENABLE=true,ROS_SECURITY_STRATEGY=Enforce",
            "ROS_SECURITY_ENABLE=False,ROS_SECURITY_STRATEGY=enforce",
        ] {
            assert_eq!(is_fault(harmless), None, "{harmless:?}");
        }
        for misread in [
            "ROS_AUTOMATIC_DISCOVERY_RANGE=subnet",
            "ROS_AUTOMATIC_DISCOVERY_RANGE=\r",
            "ROS_LOCALHOST_ONLY= 1,ROS_DISTRO=jazzy",
            "ROS_LOCALHOST_ONLY=1,ROS_DISTRO=kilted",
            "ROS_DOMAIN_ID=0\r",
            "ROS_DOMAIN_ID= ",
            "ROS_SECURITY_ENABLE=True",
            "ROS_SECURITY_ENABLE=true,ROS_SECURITY_STRATEGY=enforce",
        ] {
            assert_eq!(is_fault(misread), Some(true), "{misread:?}");
        }
        assert_eq!(is_fault("ROS_LOCALHOST_ONLY=1"), Some(false));
    }
}
