//! How the rules of a grant are read.

use petrel_security::Grant;
use petrel_security_api::{Access, Permissions};

/// 2030-01-01T00:00:00Z
const START: i64 = 1_893_456_000;

fn grant(body: &str, domain: u32, now: i64) -> Result<Grant, String> {
    let xml = format!(
        "<dds><permissions><grant name='g'><subject_name> CN = /a </subject_name><validity>\
         <not_before>2030-01-01T02:00:00+02:00</not_before><not_after>2030-01-01T00:01:00.5Z</not_after>\
         </validity>{body}</grant></permissions></dds>"
    );
    Grant::parse(&xml, "CN=/a", domain, now)
}

fn rule(kind: &str, domains: &str, topic: &str, partitions: &[&str]) -> String {
    let partitions: String =
        partitions.iter().map(|name| format!("<partition>{name}</partition>")).collect();
    format!(
        "<{kind}_rule><domains>{domains}</domains><publish><topics><topic>{topic}</topic></topics>\
         <partitions>{partitions}</partitions></publish></{kind}_rule>"
    )
}

fn publish(grant: &Grant, topic: &str, partitions: &[&str]) -> Result<(), String> {
    let partitions: Vec<_> = partitions.iter().map(|name| name.to_string()).collect();
    grant.check(Access { is_writer: true, topic, partitions: &partitions }, START)
}

#[test]
fn the_first_rule_that_fits_decides_and_is_named() {
    let range = "<id_range><min>3</min><max>5</max></id_range>";
    let body =
        rule("deny", "<id>4</id>", "rt/arm/[a-c]?", &[]) + &rule("allow", range, "rt/*", &[]);
    let [three, four, six] = [3, 4, 6].map(|domain| grant(&body, domain, START).unwrap());
    assert_eq!(publish(&three, "rt/arm/b1", &[]), Ok(()));
    assert_eq!(publish(&four, "rt/arm/d1", &[]), Ok(()));
    assert_eq!(
        publish(&four, "rt/arm/b1", &[]).unwrap_err(),
        "no permission to publish topic \"rt/arm/b1\": rule 1 of grant \"g\" denies it"
    );
    assert!(publish(&six, "rt/a", &[]).unwrap_err().contains("the default is DENY"));
    assert!(three
        .check(Access { is_writer: false, topic: "rt/a", partitions: &[] }, START)
        .is_err());
    assert_eq!(publish(&grant("<default> allow </default>", 0, START).unwrap(), "x", &[]), Ok(()));
}

#[test]
fn all_partitions_must_be_allowed_and_none_denied() {
    let id = "<id>0</id>";
    let body = rule("deny", id, "*", &["a_secret"])
        + &rule("allow", id, "t", &["a*", "b"])
        + &rule("allow", id, "u", &[]);
    let grant = grant(&body, 0, START).unwrap();
    assert!(publish(&grant, "t", &["a1", "b"]).is_ok() && publish(&grant, "u", &[]).is_ok());
    for partitions in [&["a1", "c"][..], &[], &["b", "a_secret"], &["a*"]] {
        assert!(publish(&grant, "t", partitions).is_err(), "{partitions:?}");
    }
    assert!(publish(&grant, "u", &["b"]).is_err());
}

#[test]
fn an_endpoints_wildcard_reaches_no_further_than_its_rule() {
    let body = rule("allow", "<id>0</id>", "t", &["?", "arm/*"]);
    let grant = grant(&body, 0, START).unwrap();
    assert!(publish(&grant, "t", &["x", "?", "arm/left/*"]).is_ok());
    assert!(publish(&grant, "t", &["*"]).is_err() && publish(&grant, "t", &["ar*"]).is_err());
}

#[test]
fn a_grant_holds_only_between_its_dates() {
    let holds = [-1, 0, 60, 61].map(|offset| grant("", 0, START + offset).is_ok());
    assert_eq!(holds, [false, true, true, false]);
}

#[test]
fn a_misspelt_rule_is_an_error() {
    let body = rule("deny", "<id>0</id>", "t", &[]).replace("publish", "pubish");
    assert!(grant(&body, 0, START).err().unwrap().contains("<pubish> on line 1"));
}
