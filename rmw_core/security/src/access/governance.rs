//! The governance document: how a domain and its topics are protected (9.4.1.2).

use super::xml::{self, all, choice, one};
use petrel_security_api::{DomainRules, Protection, Result, TopicRules};
use roxmltree::Node;

/// The part for one domain.
pub struct Governance {
    pub(crate) domain: u32,
    pub(crate) rules: DomainRules,
    topics: Vec<(String, TopicRules)>,
}

fn flag(rule: Node, name: &str) -> Result<bool> {
    choice(one(rule, name)?, &[("true", true), ("false", false), ("1", true), ("0", false)])
}

fn protection(rule: Node, name: &str) -> Result<Protection> {
    let with_origin = |kind| Protection { proves_origin: true, ..kind };
    let kinds = [
        ("NONE", Protection::default()),
        ("SIGN", Protection::SIGN),
        ("ENCRYPT", Protection::ENCRYPT),
        ("SIGN_WITH_ORIGIN_AUTHENTICATION", with_origin(Protection::SIGN)),
        ("ENCRYPT_WITH_ORIGIN_AUTHENTICATION", with_origin(Protection::ENCRYPT)),
    ];
    choice(one(rule, name)?, if name == "data_protection_kind" { &kinds[..3] } else { &kinds })
}

fn topic_rule(rule: Node) -> Result<(String, TopicRules)> {
    let rules = TopicRules {
        protects_discovery: flag(rule, "enable_discovery_protection")?,
        protects_liveliness: flag(rule, "enable_liveliness_protection")?,
        controls_reading: flag(rule, "enable_read_access_control")?,
        controls_writing: flag(rule, "enable_write_access_control")?,
        submessage: protection(rule, "metadata_protection_kind")?,
        payload: protection(rule, "data_protection_kind")?,
    };
    Ok((xml::text(one(rule, "topic_expression")?), rules))
}

impl Governance {
    /// Takes the first rule for `domain`.
    pub fn parse(xml: &str, domain: u32) -> Result<Self> {
        let document = xml::parse(xml)?;
        let list = one(document.root_element(), "domain_access_rules")?;
        xml::allow_only(list, &["domain_rule"])?;
        for rule in all(list, "domain_rule") {
            if xml::covers(rule, domain)? {
                return Self::from_rule(rule, domain);
            }
        }
        Err(format!("has no rule for domain {domain}"))
    }

    fn from_rule(rule: Node, domain: u32) -> Result<Self> {
        let rules = DomainRules {
            allows_unauthenticated: flag(rule, "allow_unauthenticated_participants")?,
            controls_joining: flag(rule, "enable_join_access_control")?,
            message: protection(rule, "rtps_protection_kind")?,
            discovery: protection(rule, "discovery_protection_kind")?,
            liveliness: protection(rule, "liveliness_protection_kind")?,
        };
        if rules.allows_unauthenticated && rules.message.signs {
            let what =
                "allows unauthenticated participants, so its rtps_protection_kind must be NONE";
            return Err(xml::fault(rule, what));
        }
        let list = one(rule, "topic_access_rules")?;
        xml::allow_only(list, &["topic_rule"])?;
        let topics = all(list, "topic_rule").map(topic_rule).collect::<Result<_>>()?;
        Ok(Self { domain, rules, topics })
    }

    /// The first that fit.
    pub fn topic_rules(&self, topic: &str) -> Result<TopicRules> {
        let rule = self.topics.iter().find(|rule| xml::fits(&rule.0, topic));
        rule.map(|rule| rule.1)
            .ok_or_else(|| format!("no topic_rule of the governance covers topic {topic:?}"))
    }
}
