use crate::fixture::*;
use petrel_dds::xtypes::LookupError;
use petrel_dds::*;
use petrel_transport::isolated;
use std::time::Duration;

/// Two ends in one participant, on a link, and on UDP.
fn routes() -> impl Iterator<Item = [Participant; 2]> {
    (0..3).map(|domain| {
        let config = ParticipantConfig { domain, shared_memory: domain != 2, ..Default::default() };
        let first = Participant::new(config.clone()).unwrap();
        [first.clone(), if domain == 0 { first } else { Participant::new(config).unwrap() }]
    })
}

#[test]
fn shapes_and_extended_shapes_read_each_other_from_the_first_sample() {
    isolated!();
    for [here, there] in routes() {
        let writer = publish(&here, extended());
        assert_eq!(receive(&subscribe::<Shape>(&there)), shape());
        drop(writer);
    }
    for [here, there] in routes() {
        let reader = subscribe::<Extended>(&there);
        let _writer = publish(&here, shape());
        assert_eq!(receive(&reader), widened());
    }
}

#[test]
fn a_shared_name_does_not_match_types_that_differ() {
    isolated!();
    for [here, there] in routes() {
        let (writer, reader) = (publish(&here, shape()), subscribe::<Impostor>(&there));
        assert_refused(writer.endpoint());
        assert_refused(reader.endpoint());
    }
}

#[test]
fn an_unknown_type_is_fetched_and_decoded() {
    isolated!();
    for [here, there] in routes().skip(1) {
        let _writer = publish(&here, extended());
        assert_eq!(echo(&there), EXTENDED_JSON);
    }
}

#[test]
fn a_type_that_is_kept_from_other_vendors_is_still_told_to_petrel() {
    isolated!();
    for [here, there] in routes().skip(1) {
        let _writer = publish(&here, Tiny { level: -3 });
        assert_eq!(echo(&there), r#"{"level":-3}"#);
    }
}

#[test]
fn a_participant_without_a_thread_fetches_too() {
    isolated!();
    let config = ParticipantConfig { drive: Drive::External, ..Default::default() };
    let (here, _writer) = (Participant::new(config).unwrap(), publish(&participant(), extended()));
    let ty = here.fetch_type(&remote_writer(&here), PATIENCE).unwrap();
    assert_eq!(ty, Extended::struct_type().unwrap());
}

#[test]
fn a_type_that_is_gone_gets_no_answer() {
    isolated!();
    let (here, there) = (participant(), participant());
    let writer = publish(&there, shape());
    let data = remote_writer(&here);
    there.shutdown();
    drop(writer);
    let outcome = here.fetch_type(&data, Duration::from_millis(100));
    assert!(matches!(outcome, Err(Error::Lookup(LookupError::NoAnswer))), "{outcome:?}");
}

#[test]
fn without_type_lookup_nothing_is_announced_and_names_decide() {
    isolated!();
    let plain = Participant::new(ParticipantConfig { type_lookup: false, ..Default::default() });
    let (here, plain) = (participant(), plain.unwrap());
    let _writer = publish(&plain, shape());
    assert_eq!(receive(&subscribe::<Shape>(&here)), shape());
    assert_refused(subscribe::<Extended>(&here).endpoint());

    let data = remote_writer(&here);
    assert!(!here.discovery().peers().unwrap()[0].capabilities.type_lookup);
    let outcome = here.fetch_type(&data, PATIENCE);
    assert!(matches!(outcome, Err(Error::Lookup(LookupError::NotAnnounced))), "{outcome:?}");
    assert!(matches!(plain.fetch_type(&data, PATIENCE), Err(Error::Unsupported(_))));
}
