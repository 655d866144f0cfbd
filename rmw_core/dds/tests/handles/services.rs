use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;

fn make<T>(
    writing: &Participant,
    reading: &Participant,
    new: fn(ServiceConfig) -> Result<T>,
) -> Result<T> {
    new(ServiceConfig {
        publisher: &writing.publisher(GroupConfig::default()),
        subscriber: &reading.subscriber(GroupConfig::default()),
        requests: &Topic::untyped("requests", "Request")?,
        replies: &Topic::untyped("replies", "Reply")?,
        writer: keep_last(10).into(),
        reader: keep_last(10).into(),
    })
}

fn await_availability(client: &Client, wanted: bool) {
    while client.is_available().unwrap() != wanted {
        await_status(client.writer_endpoint(), Status::Availability);
    }
}

#[test]
fn each_client_gets_its_own_reply() {
    isolated!();
    let (near, far) = (participant(), participant());
    let clients = [&near, &far, &far].map(|home| make(home, home, Client::new).unwrap());
    assert!(!clients[0].is_available().unwrap());
    let server = make(&near, &near, Server::new).unwrap();
    let mut numbers = Vec::new();
    for (n, client) in (0..).zip(&clients) {
        await_availability(client, true);
        numbers.push(client.send(&sample(n)).unwrap());
    }
    for _ in &clients {
        let (request, info) = take_bytes(server.reader());
        server.reply(info.request, &sample(u32::from(request[4]) + 100)).unwrap();
    }
    for ((n, client), sequence) in (100..).zip(&clients).zip(numbers) {
        let (reply, info) = take_bytes(client.reader());
        assert_eq!(reply, sample(n));
        assert_eq!(info.request, RequestId { client: client.reader().endpoint().guid(), sequence });
        assert!(client.reader().take().unwrap().is_none());
    }
    drop(server);
    clients.iter().for_each(|client| await_availability(client, false));
}

#[test]
fn a_service_cannot_span_participants() {
    isolated!();
    assert!(matches!(make(&participant(), &participant(), Server::new), Err(Error::Invalid(_))));
}
