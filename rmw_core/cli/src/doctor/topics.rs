//! Problems between the writers and readers of a topic.

use super::{Kind, Problem};
use crate::ros::{self, Name};
use crate::system::{Endpoint, Pair, System, Topic};
use crate::terminal::listed;
use petrel_dds::report::Fallback;
use petrel_dds::{EndpointData, Policy, Traffic, VendorId};

/// Without `wanted`, a topic that is merely unused is no problem.
pub(super) fn examine(system: &System, wanted: Option<&str>) -> Vec<Problem> {
    let (topics, others): (Vec<_>, Vec<_>) = system
        .topics()
        .into_iter()
        .partition(|topic| wanted.map_or(true, |wanted| topic.name.is(wanted)));
    let mut problems = Vec::new();
    for topic in &topics {
        for pair in topic.pairs().filter(Pair::shares_partition) {
            let found = examine_pair(system, topic.name, pair);
            problems.extend(found.into_iter().map(|problem| problem.of_pair(pair)));
        }
        problems.extend(topic.endpoints().filter_map(|endpoint| drops(system, endpoint)));
        if wanted.is_some() && topic.name.kind != ros::Kind::Replies {
            problems.extend(silence(system, topic));
        }
    }
    problems.extend(wanted.filter(|_| topics.is_empty()).map(|wanted| absence(wanted, &others)));
    problems
}

fn examine_pair(system: &System, name: Name, pair: Pair) -> Vec<Problem> {
    // Under XTypes, types with different names may match.
    let is_matched = system.answers.path(pair).map(|via| via.is_some());
    let conflicts = || pair.writer.data.qos.conflicts(&pair.reader.data.qos);
    let is_explained = pair.has_type_information() && conflicts().next().is_some();
    if !pair.has_one_type() && is_matched != Some(true) && !is_explained {
        // A service's two topics would tell the same story.
        return Vec::from_iter(
            (name.kind != ros::Kind::Replies).then(|| types(name, pair, is_matched)),
        );
    }
    if is_matched == Some(false) && has_other_definition(system, pair) {
        let name = &pair.writer.data.type_name;
        return vec![Problem::new(
            Kind::Type,
            format!("They have different definitions of {name}, and XTypes cannot assign one to the other."),
            "Build both sides from the same IDL.",
        )];
    }
    let mut problems: Vec<_> = conflicts().map(|policy| qos(name, pair, policy)).collect();
    problems.extend(hashes(name, pair));
    problems.extend(dialects(name, pair));
    problems.extend(pair.is_compatible().then(|| fallback(pair)).flatten());
    problems
}

/// For a pair that is known not to have matched: whether only that can be the reason.
fn has_other_definition(system: &System, pair: Pair) -> bool {
    pair.is_compatible() && pair.has_type_information() && system.answers.are_acquainted(pair)
}

fn types(name: Name, pair: Pair, is_matched: Option<bool>) -> Problem {
    let ([writer, reader], ends) = (name.roles(), [pair.writer.data, pair.reader.data]);
    let [offered, requested] = ends.map(|data: &EndpointData| {
        let key = if data.guid.entity.is_keyed() { " with a key" } else { "" };
        ros::type_name(&data.type_name) + key
    });
    let may_be_assignable = is_matched.is_none() && pair.has_type_information();
    let doubt = if may_be_assignable {
        " They match only if XTypes finds the types assignable."
    } else {
        ""
    };
    Problem::new(
        Kind::Type,
        format!("The {writer} has type {offered}, but the {reader} has {requested}.{doubt}"),
        "Use one type on both sides, or give one side another name.",
    )
    .fault_if(!may_be_assignable)
}

fn hashes(name: Name, pair: Pair) -> Option<Problem> {
    let (offered, expected) =
        (ros::type_hash(pair.writer.data)?, ros::type_hash(pair.reader.data)?);
    let ([writer, reader], type_name) = (name.roles(), ros::type_name(&pair.writer.data.type_name));
    (offered != expected).then(|| {
        Problem::new(
            Kind::TypeHash,
            format!(
                "They have different definitions of {type_name}, so its fields may be misread. The \
                 {writer} has {offered}, and the {reader} has {expected}."
            ),
            "Build both sides from the same version of the interface package.",
        )
    })
}

fn qos(name: Name, pair: Pair, policy: Policy) -> Problem {
    let [writer, reader] = name.roles();
    let [offered, requested] = [pair.writer, pair.reader].map(|end| end.data.qos.describe(policy));
    Problem::new(
        Kind::Qos,
        format!(
            "{policy:?}: the {writer} offers {offered}, but the {reader} requests {requested}."
        ),
        format!("Have the {writer} offer {requested}, or the {reader} request {offered}."),
    )
}

fn dialects(name: Name, pair: Pair) -> Option<Problem> {
    let [client, server] = [pair.writer, pair.reader].map(|end| end.member.data.vendor);
    let clashes =
        [VendorId::FAST_DDS, VendorId::CYCLONE].iter().all(|v| [client, server].contains(v));
    (name.kind == ros::Kind::Requests && clashes).then(|| {
        Problem::new(
            Kind::Dialect,
            format!(
                "A {client} client faces a {server} server. The two put a request's identity in \
                 different places, so a call hangs or is misread."
            ),
            "Run either side with RMW_IMPLEMENTATION=rmw_petrel, which speaks both dialects.",
        )
    })
}

fn fallback(pair: Pair) -> Option<Problem> {
    let members = [pair.writer.member, pair.reader.member];
    let [first, second] = members.map(|member| member.data.prefix);
    let could_share = members.iter().all(|member| {
        member.data.vendor == VendorId::PETREL
            && member.contact.is_on_this_host
            && !member.is_secured()
    });
    if !could_share || first.shares_realm(second) {
        return None;
    }
    let causes = members.map(|member| Fallback::of(&member.data));
    let (culprit, cause) = match causes {
        [Some(cause), _] => (members[0].process(), cause),
        [_, Some(cause)] => (members[1].process(), cause),
        _ => ("one side".into(), Fallback::OtherRealm),
    };
    let remedy = match cause {
        Fallback::TurnedOff => "Unset PETREL_SHARED_MEMORY for that process.",
        Fallback::OtherRealm => {
            "Run both as one user, in the same namespaces, on one version of Petrel."
        }
        _ => "See the log of that process.",
    };
    let problem = Problem::new(
        Kind::Fallback,
        format!("They are on one host, but {culprit} {cause}."),
        remedy,
    );
    Some(problem.fault_if(causes != [Some(Fallback::TurnedOff); 2]))
}

/// A fault if it goes on, or if it has hit one sample in a hundred.
fn drops(system: &System, endpoint: Endpoint) -> Option<Problem> {
    let guid = endpoint.data.guid;
    let missed = |traffic: Traffic| traffic.lost.saturating_add(traffic.dropped);
    let traffic = system.answers.endpoint(guid)?.traffic;
    let recent = system
        .earlier
        .endpoint(guid)
        .map_or(0, |then| missed(traffic).saturating_sub(missed(then.traffic)));
    let (Traffic { samples, lost, dropped, .. }, role) = (traffic, endpoint.role());
    let (what, remedy) = match (guid.entity.is_writer(), lost, dropped) {
        (_, 0, 0) => return None,
        (true, ..) => (
            format!("dropped {dropped} of {samples} samples, as too much waited for a slow or absent peer"),
            "Send less, or make the other side keep up.",
        ),
        (false, 0, _) => (
            format!("received {samples} samples, and dropped {dropped} that it had no room for or could not decode"),
            "Its log has the reason. Take samples sooner, or make it reliable so that its writers wait.",
        ),
        _ if endpoint.data.qos.is_reliable() => (
            format!("received {samples} samples, and lost {lost} that their writer let go before delivery"),
            "Give the writer a deeper or keep-all history, or send less.",
        ),
        _ => (
            format!("received {samples} samples, and lost {lost} on the way, as it is best-effort"),
            "Make both sides reliable, or send less than the network and the reader can take.",
        ),
    };
    let when =
        if recent > 0 { "It is still going on." } else { "It did not happen while looking." };
    let problem = Problem::new(
        Kind::Dropped,
        format!("The {role} {} {what}. {when}", endpoint.owner()),
        remedy,
    );
    Some(problem.of_endpoint(endpoint).fault_if(recent > 0 || missed(traffic) > samples / 100))
}

/// Why a topic that the user asked about carries nothing, when no policy is to blame.
fn silence(system: &System, topic: &Topic) -> Vec<Problem> {
    let [writer, reader] = topic.name.roles();
    let of_all = |problem| vec![topic.endpoints().fold(problem, Problem::of_endpoint)];
    if topic.writers.is_empty() || topic.readers.is_empty() {
        let absent = if topic.writers.is_empty() { writer } else { reader };
        let problem = Problem::new(
            Kind::Silent,
            format!("It has no {absent}."),
            format!("Start the {absent}, and check its namespace, remappings and ROS_DOMAIN_ID."),
        );
        // Nobody waits for a subscriber or a client.
        return of_all(problem.fault_if(["publisher", "writer", "server"].contains(&absent)));
    }
    if !topic.pairs().any(|pair| pair.shares_partition()) {
        let cause = format!("No {writer} shares a partition with a {reader}.");
        return of_all(Problem::new(Kind::Silent, cause, "Give them a partition in common."));
    }
    let is_missed = |pair: &Pair| {
        pair.is_compatible()
            && system.answers.path(*pair) == Some(None)
            && !has_other_definition(system, *pair)
    };
    let explain = |pair| {
        let remedy =
            "Compare their ROS_AUTOMATIC_DISCOVERY_RANGE, ROS_STATIC_PEERS and PETREL_INTERFACES.";
        Problem::new(Kind::Silent, "They are compatible, but have not found each other.", remedy)
            .of_pair(pair)
    };
    topic.pairs().filter(is_missed).map(explain).collect()
}

fn absence(wanted: &str, others: &[Topic]) -> Problem {
    let ending = |name: &str| name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let mut similar: Vec<_> = others.iter().map(|topic| topic.name.name).collect();
    similar.retain(|name| ending(name) == ending(wanted));
    similar.dedup();
    let remedy = match similar.is_empty() {
        true => "Check the name with `petrel ls`, and that the nodes run with this ROS_DOMAIN_ID."
            .into(),
        false => format!("Did you mean {}?", listed(similar)),
    };
    let mut problem =
        Problem::new(Kind::Silent, "No node that can be seen uses this name.", remedy);
    problem.topics.insert(wanted.to_owned());
    problem
}
