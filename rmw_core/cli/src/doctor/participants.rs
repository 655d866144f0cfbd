//! Problems between participants, whatever their topics.

use super::{Kind, Party, Problem};
use crate::system::{Member, System};
use crate::terminal::listed;
use petrel_dds::{GuidPrefix, VendorId, Via};
use std::io::ErrorKind;
use std::time::Duration;

/// Long enough for a busy participant to send what it owes.
const GRACE: Duration = Duration::from_secs(2);

pub(super) fn examine(system: &System) -> Vec<Problem> {
    let mut problems: Vec<_> = system.members.values().filter_map(unreachable).collect();
    problems.extend(stopped(system));
    problems.extend(multicast(system));
    problems.extend(security(system));
    problems
}

/// Whether something is amiss that more time might put right.
pub(super) fn is_doubtful(system: &System) -> bool {
    system.members.values().any(is_deaf) || !multicast(system).is_empty()
}

/// A secured participant has no business answering us.
fn is_deaf(member: &Member) -> bool {
    !member.is_secured()
        && (!member.contact.is_responsive || member.contact.via == Via::Network(None))
}

fn unreachable(member: &Member) -> Option<Problem> {
    let locators = &member.data.locators;
    let at =
        |locators: &[petrel_dds::Locator]| listed(locators.iter().map(|l| l.address.to_string()));
    // One that has not announced itself again may only have been killed.
    let has_persisted = member.known_for > member.contact.silent_for + GRACE;
    let problem = if is_deaf(member) && member.contact.via == Via::Network(None) {
        Problem::new(
            Kind::Unreachable,
            format!(
                "There is no usable route to any address that it announces: [{}].",
                at(&locators.user)
            ),
            "Put both hosts on one network or add a route, and check PETREL_INTERFACES here.",
        )
    } else if is_deaf(member) && has_persisted {
        Problem::new(
            Kind::Unreachable,
            format!(
                "Its announcements arrive, but it answers nothing that is sent to {}.",
                at(&locators.discovery)
            ),
            "Let UDP through to that host: check its firewall, any NAT, and the route back. If its \
             ROS_AUTOMATIC_DISCOVERY_RANGE is LOCALHOST, add this host to its ROS_STATIC_PEERS.",
        )
    } else if member.owes_nodes() && member.unchanged_for > GRACE && has_persisted {
        Problem::new(
            Kind::Unreachable,
            format!(
                "Discovery works, but its samples do not arrive. It receives its own at {}.",
                at(&locators.user)
            ),
            "Open the whole range of the domain's UDP ports in the firewalls of both hosts: samples \
             use the odd ports, from 7411 + 250 x ROS_DOMAIN_ID up.",
        )
    } else {
        return None;
    };
    Some(problem.of_member("node", member))
}

/// Names a Petrel participant on this host, whether or not discovery has found it.
fn of_local(
    mut problem: Problem,
    role: &'static str,
    prefix: GuidPrefix,
    system: &System,
) -> Problem {
    if let Some(member) = system.members.get(&prefix) {
        return problem.of_member(role, member);
    }
    let (name, vendor) = (format!("participant {prefix}"), VendorId::PETREL.to_string());
    problem.parties.insert(Party { role, name, vendor, host: "this host".into() });
    problem
}

fn stopped(system: &System) -> impl Iterator<Item = Problem> + '_ {
    system.answers.failed_with(ErrorKind::TimedOut).into_iter().map(|prefix| {
        let problem = Problem::new(
            Kind::Unreachable,
            "A process on this host does not answer: it is stopped, or stuck in a listener.",
            "Resume it or end it. `ss -xlp | grep petrel/desk` shows each participant's process.",
        );
        of_local(problem, "node", prefix, system)
    })
}

fn multicast(system: &System) -> Vec<Problem> {
    let Some(heard) = &system.multicast else { return Vec::new() };
    let reports = || system.answers.reports().filter(|report| !report.is_secured);
    let mut problems = Vec::new();
    if !heard.has_echo && !heard.own_addresses.is_empty() {
        let addresses = listed(heard.own_addresses.iter().map(ToString::to_string));
        let problem = Problem::new(
            Kind::Multicast,
            format!("This host cannot hear its own multicast on {addresses}, so no other host can be found by it."),
            "Turn it on with `ip link set NAME multicast on`, and let UDP to 239.255.0.1 through \
             the firewall. Or list the other hosts in ROS_STATIC_PEERS.",
        );
        problems.push(problem.fault_if(system.hosts().keys().all(Option::is_none)));
    }
    // Only these are known to multicast often enough to be missed.
    let should_be_heard = |member: &&Member| match member.data.vendor {
        VendorId::PETREL => crate::multicast::ipv4_group(&member.data.locators).is_some(),
        vendor => vendor == VendorId::FAST_DDS,
    };
    for members in
        system.hosts().into_iter().filter_map(|(address, all)| address?.is_ipv4().then_some(all))
    {
        let is_heard = members.iter().any(|member| heard.senders.contains(&member.data.prefix));
        let Some(first) = members.iter().copied().find(should_be_heard).filter(|_| !is_heard)
        else {
            continue;
        };
        let is_worked_around = reports().next().is_some()
            && reports()
                .all(|report| report.peers.iter().any(|peer| peer.prefix == first.data.prefix));
        let problem = Problem::new(
            Kind::Multicast,
            format!(
                "No multicast arrives from {}, which was found by unicast. The network drops it, or \
                 the nodes there do not send it.",
                first.host()
            ),
            "Give every node the other hosts in ROS_STATIC_PEERS, or let UDP to 239.255.0.1 through \
             the switch, the access point and the firewalls.",
        );
        let problem =
            members.iter().fold(problem, |problem, member| problem.of_member("node", member));
        problems.push(problem.fault_if(!is_worked_around));
    }
    problems
}

fn secured(system: &System) -> impl Iterator<Item = GuidPrefix> + '_ {
    let seen = system.members.values().filter(|member| member.is_secured());
    let unseen = system
        .answers
        .reports()
        .filter(|r| r.is_secured && !system.members.contains_key(&r.prefix));
    seen.map(|member| member.data.prefix).chain(unseen.map(|report| report.prefix))
}

pub(super) fn count_secured(system: &System) -> usize {
    secured(system).count()
}

fn security(system: &System) -> Vec<Problem> {
    let mut problems = Vec::new();
    let open: Vec<_> = system.members.values().filter(|member| !member.is_secured()).collect();
    if !open.is_empty() && count_secured(system) > 0 {
        let problem = Problem::new(
            Kind::Security,
            "Some participants use DDS-Security and others do not, so they cannot talk on any \
             protected topic.",
            "Give all of them the same ROS_SECURITY_ENABLE and ROS_SECURITY_KEYSTORE, or put the two \
             groups in different domains.",
        );
        let problem =
            open.iter().fold(problem, |problem, member| problem.of_member("unsecured", member));
        problems.push(
            secured(system).fold(problem, |p, prefix| of_local(p, "secured", prefix, system)),
        );
    }
    for report in system.answers.reports().filter(|report| report.denied > 0) {
        let problem = Problem::new(
            Kind::Security,
            "A secured participant has refused the identity or the permissions of a peer since it started.",
            "Its log names the peer and the reason. Check that all enclaves come from one keystore, \
             that none has expired, and that their permissions cover the topics.",
        );
        problems.push(of_local(problem, "secured", report.prefix, system));
    }
    problems
}
