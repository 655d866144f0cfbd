//! The permissions document: what one participant may do (9.4.1.3).

use super::xml::{self, all, fits, one};
use openssl::asn1::Asn1Time;
use petrel_security_api::{Access, Permissions, Result};
use roxmltree::Node;

/// One subject's rules for one domain.
pub struct Grant {
    name: String,
    /// In seconds, and as written.
    validity: [(i64, String); 2],
    rules: Vec<Rule>,
    allows_by_default: bool,
}

struct Rule {
    allows: bool,
    /// Among the grant's rules, from 1.
    number: usize,
    publish: Vec<Criteria>,
    subscribe: Vec<Criteria>,
}

struct Criteria {
    topics: Vec<String>,
    partitions: Vec<String>,
    has_tags: bool,
}

/// Reads an `xs:dateTime`. One without a zone is in UTC.
fn date(node: Node) -> Result<(i64, String)> {
    let text = xml::text(node);
    let convert = || {
        let (day, rest) = text.split_once('T')?;
        let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
        let zone = if zone.is_empty() { "Z" } else { zone };
        let digits = day.replace('-', "") + &time.split('.').next()?.replace(':', "");
        let time = (digits.len() == 14).then(|| digits + &zone.replace(':', ""))?;
        crate::authentication::seconds(&*Asn1Time::from_str(&time).ok()?).ok()
    };
    let seconds = convert().ok_or_else(|| xml::fault(node, "is not like 2030-12-31T23:59:59"))?;
    Ok((seconds, text))
}

impl Criteria {
    fn parse(node: Node) -> Result<Self> {
        xml::allow_only(node, &["topics", "partitions", "data_tags"])?;
        let list = |outer, inner| {
            all(node, outer).try_for_each(|list| xml::allow_only(list, &[inner]))?;
            Result::Ok(all(node, outer).flat_map(|list| all(list, inner)).map(xml::text).collect())
        };
        one(node, "topics")?;
        Ok(Self {
            topics: list("topics", "topic")?,
            partitions: list("partitions", "partition")?,
            has_tags: all(node, "data_tags").next().is_some(),
        })
    }

    /// To allow, every partition of the endpoint must be listed. To deny, one is enough.
    fn apply(&self, access: Access, allows: bool) -> bool {
        let unnamed = [String::new()];
        let names = if access.partitions.is_empty() { &unnamed } else { access.partitions };
        let listed = &self.partitions;
        let is_wild = |text: &str| text.contains(['*', '?', '[']);
        let partitions_fit = if allows {
            let listed = if listed.is_empty() { &unnamed } else { &listed[..] };
            // An endpoint's own wildcard must not reach further than the rule's.
            let covers = |pattern: &str, name: &str| match pattern.strip_suffix('*') {
                _ if !is_wild(name) => fits(pattern, name),
                Some(stem) if !is_wild(stem) => name.starts_with(stem),
                _ => pattern == name,
            };
            names.iter().all(|name| listed.iter().any(|pattern| covers(pattern, name)))
        } else {
            // An endpoint's own wildcard could reach into any partition that is denied.
            let meets =
                |name: &String| is_wild(name) || listed.iter().any(|pattern| fits(pattern, name));
            !self.has_tags && (listed.is_empty() || names.iter().any(meets))
        };
        partitions_fit && self.topics.iter().any(|pattern| fits(pattern, access.topic))
    }
}

impl Grant {
    /// Takes the first grant for `subject` that is valid `now`.
    pub fn parse(xml: &str, subject: &str, domain: u32, now: i64) -> Result<Self> {
        let document = xml::parse(xml)?;
        let mut refusal = format!("has no grant for {subject:?}");
        for node in all(one(document.root_element(), "permissions")?, "grant") {
            if super::subject::are_equal(&xml::text(one(node, "subject_name")?), subject) {
                let grant = Self::from_node(node, domain)?;
                match grant.check_dates(now) {
                    Ok(()) => return Ok(grant),
                    Err(cause) => refusal = cause,
                }
            }
        }
        Err(refusal)
    }

    fn from_node(node: Node, domain: u32) -> Result<Self> {
        xml::allow_only(node, &["subject_name", "validity", "allow_rule", "deny_rule", "default"])?;
        let mut rules = Vec::new();
        let is_rule = |child: &Node| child.tag_name().name().ends_with("_rule");
        for (rule, number) in node.children().filter(is_rule).zip(1..) {
            xml::allow_only(rule, &["domains", "publish", "subscribe", "relay"])?;
            let criteria = |name| all(rule, name).map(Criteria::parse).collect::<Result<_>>();
            let (publish, subscribe) = (criteria("publish")?, criteria("subscribe")?);
            if xml::covers(rule, domain)? {
                let allows = rule.has_tag_name("allow_rule");
                rules.push(Rule { allows, number, publish, subscribe });
            }
        }
        let validity = one(node, "validity")?;
        let verdict = |node| xml::choice(node, &[("ALLOW", true), ("DENY", false)]);
        Ok(Self {
            name: node.attribute("name").unwrap_or_default().to_owned(),
            validity: [date(one(validity, "not_before")?)?, date(one(validity, "not_after")?)?],
            rules,
            allows_by_default: all(node, "default").next().map_or(Ok(false), verdict)?,
        })
    }

    pub(crate) fn end(&self) -> i64 {
        self.validity[1].0
    }

    fn check_dates(&self, now: i64) -> Result<()> {
        let (name, [start, end]) = (&self.name, &self.validity);
        if now < start.0 {
            return Err(format!("grant {name:?} is not valid before {:?}", start.1));
        }
        if now > end.0 {
            return Err(format!("grant {name:?} expired on {:?}", end.1));
        }
        Ok(())
    }

    pub(super) fn check_joining(&self, domain: u32) -> Result<()> {
        let shuts_out = |rule: &Rule| rule.publish.is_empty() && rule.subscribe.is_empty();
        let rule = self.rules.iter().find(|rule| rule.allows || shuts_out(rule));
        match rule.map_or(self.allows_by_default, |rule| rule.allows) {
            true => Ok(()),
            false => Err(format!("grant {:?} does not allow domain {domain}", self.name)),
        }
    }
}

impl Permissions for Grant {
    fn check(&self, access: Access, now: i64) -> Result<()> {
        let applies = |rule: &&Rule| {
            let criteria = if access.is_writer { &rule.publish } else { &rule.subscribe };
            criteria.iter().any(|criteria| criteria.apply(access, rule.allows))
        };
        let name = &self.name;
        let verdict = self.check_dates(now).and_then(|()| match self.rules.iter().find(applies) {
            Some(Rule { allows: true, .. }) => Ok(()),
            Some(Rule { number, .. }) => Err(format!("rule {number} of grant {name:?} denies it")),
            None if self.allows_by_default => Ok(()),
            None => Err(format!("no rule of grant {name:?} allows it, and the default is DENY")),
        });
        verdict.map_err(|cause| {
            let action = if access.is_writer { "publish" } else { "subscribe to" };
            let place = match access.partitions {
                [] => String::new(),
                partitions => format!(" in partitions {partitions:?}"),
            };
            format!("no permission to {action} topic {:?}{place}: {cause}", access.topic)
        })
    }
}
