//! Keyed samples in both directions with Fast DDS, which ends an instance by its hash alone.
//!
//! Fast DDS 2.9 never announces a representation, which means XCDR1. So XCDR2 can reach it only as
//! the raw bytes of a writer that announces XCDR1.

use crate::peer::*;
use crate::types::{Example, Shape};
use petrel_dds::cdr::Format;
use petrel_dds::*;
use petrel_transport::isolated;

fn exchange(version: u8, format: Format) {
    let (mut fast, petrel) = (Foreign::fast_dds(version), Petrel::start());
    let qos = Qos { representations: vec![Representation::XCDR1], ..keep_all() };
    let (writer, reader) = (petrel.writer("in", qos), petrel.reader::<Shape>("out", keep_all()));
    fast.ask("await");
    for endpoint in [writer.endpoint(), reader.endpoint()] {
        await_matches(endpoint, 1);
    }
    let ends = [
        ("dispose", ChangeKind::Dispose, InstanceState::Disposed, "disposed"),
        ("unregister", ChangeKind::Unregister, InstanceState::NoWriters, "no writers"),
    ];
    for (key, (how, kind, state, seen)) in (1..).zip(ends) {
        let shape = Shape::example(key, 7);
        let hash = fast.ask(format!("write {} 7", shape.color));
        let (sample, bytes) = next_with_bytes(&reader);
        assert_eq!((sample.data(), hex(sample.info.instance)), (Some(&shape), hash.clone()));
        assert_eq!(shape.to_bytes(format).unwrap(), bytes);
        fast.ask(format!("{how} {} 0", shape.color));
        let sample = next(&reader);
        assert_eq!(
            (&sample.key().unwrap().color, sample.info.instance_state),
            (&shape.color, state)
        );

        writer.untyped().write(&bytes).unwrap();
        assert_eq!(fast.ask("take"), format!("{hash} {} 7 2 30", shape.color));
        writer.write_with(&shape, kind.into()).unwrap();
        assert_eq!(fast.ask("take"), format!("{hash} {seen}"));
    }
}

#[test]
fn instances_in_xcdr1() {
    isolated!();
    exchange(1, Format::XCDR1);
}

#[test]
fn instances_in_xcdr2() {
    isolated!();
    exchange(2, Format::XCDR2);
}

#[test]
fn a_writer_that_announces_xcdr2_reports_the_mismatch() {
    isolated!();
    let (_fast, petrel) = (Foreign::fast_dds(1), Petrel::start());
    let writer = petrel.writer::<Shape>("in", keep_all());
    let counts = await_counts(writer.endpoint(), Status::IncompatibleQos, |now| now.total > 0);
    assert_eq!(counts.last_policy, Some(Policy::Representation));
}
