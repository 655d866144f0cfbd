//! The `ping` and `pong` roles on ZeroDDS: reliable 64-byte samples, wait and then take.
//! Options and events are those of the C++ program.

use std::error::Error;
use std::io::stdin;
use std::time::{Duration, Instant};

use zerodds_dcps::qos::ReliabilityKind;
use zerodds_dcps::{
    DataReader, DataReaderQos, DataWriter, DataWriterQos, DomainParticipantFactory,
    DomainParticipantQos, PublisherQos, RawBytes, SubscriberQos, TopicQos,
};

type Outcome<T> = Result<T, Box<dyn Error>>;

const PATIENCE: Duration = Duration::from_secs(20);

struct End {
    writer: DataWriter<RawBytes>,
    reader: DataReader<RawBytes>,
}

impl End {
    fn receive(&self) -> Outcome<RawBytes> {
        loop {
            self.reader.wait_for_data(PATIENCE)?;
            if let Some(sample) = self.reader.take()?.pop() {
                return Ok(sample);
            }
        }
    }

    /// The driver kills it; left alone, it ends when `PATIENCE` runs out.
    fn pong(&self) -> Outcome<()> {
        println!(r#"{{"event":"ready"}}"#);
        loop {
            self.writer.write(&self.receive()?)?;
        }
    }

    fn ping(&self, duration: Duration) -> Outcome<()> {
        self.writer.wait_for_matched_subscription(1, PATIENCE)?;
        let probe = RawBytes::new(vec![0; 64]);
        while self.reader.wait_for_data(Duration::from_millis(50)).is_err() {
            self.writer.write(&probe)?;
        }
        let mut label = 0_u64;
        let mut run_for = |duration| -> Outcome<Vec<u128>> {
            let (begun, mut times) = (Instant::now(), Vec::new());
            while begun.elapsed() < duration {
                label += 1;
                let request = RawBytes::new(label.to_le_bytes().repeat(8));
                let start = Instant::now();
                self.writer.write(&request)?;
                let mut reply = self.receive()?;
                while reply.data == probe.data {
                    reply = self.receive()?;
                }
                times.push(start.elapsed().as_nanos());
                if reply.data != request.data {
                    return Err("the reply differs from the request".into());
                }
            }
            Ok(times)
        };
        run_for(duration / 5)?;
        println!(r#"{{"event":"start"}}"#);
        let times = run_for(duration)?;
        println!(r#"{{"event":"end"}}"#);
        stdin().read_line(&mut String::new())?;
        println!(r#"{{"event":"result","times":{times:?}}}"#);
        Ok(())
    }
}

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let pings = arguments.get(1).is_some_and(|role| role == "ping");
    let milliseconds = arguments.iter().find_map(|word| word.strip_prefix("milliseconds="));
    let duration = Duration::from_millis(milliseconds.ok_or("no duration")?.parse()?);

    let participant = DomainParticipantFactory::instance()
        .create_participant(0, DomainParticipantQos::default())?;
    let topic = |name| participant.create_topic::<RawBytes>(name, TopicQos::default());
    let (output, input) = if pings { ("ping", "pong") } else { ("pong", "ping") };
    let publisher = participant.create_publisher(PublisherQos::default());
    let subscriber = participant.create_subscriber(SubscriberQos::default());
    let mut reliable = DataReaderQos::default();
    reliable.reliability.kind = ReliabilityKind::Reliable;
    let end = End {
        writer: publisher.create_datawriter(&topic(output)?, DataWriterQos::default())?,
        reader: subscriber.create_datareader(&topic(input)?, reliable)?,
    };
    if pings {
        end.ping(duration)
    } else {
        end.pong()
    }
}
