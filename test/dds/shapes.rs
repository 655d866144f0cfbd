//! The shapes example, with itself and with Cyclone.

use crate::peer::*;
use crate::types::{Example, Shape};
use petrel_transport::isolated;

#[allow(dead_code)]
#[path = "../../examples/shapes.rs"]
mod example;

fn run(line: &'static str) -> std::thread::JoinHandle<String> {
    std::thread::spawn(move || {
        let mut output = Vec::new();
        example::run(line.split(' ').map(String::from), &mut output).unwrap();
        String::from_utf8(output).unwrap()
    })
}

#[test]
fn a_subscriber_follows_an_extended_shape_to_its_end() {
    isolated!();
    let subscriber = run("subscribe Circle --extended --count 3");
    run("publish Circle --extended --color RED --count 2").join().unwrap();
    let expected =
        "RED at 3, 2, size 30, Solid at 5°\nRED at 6, 4, size 30, Solid at 10°\nRED has gone\n";
    assert_eq!(subscriber.join().unwrap(), expected);
}

#[test]
fn the_example_exchanges_shapes_with_cyclone() {
    isolated!();
    let (petrel, mut cyclone) = (Petrel::start(), Foreign::cyclone());
    let echoes = petrel.reader::<Shape>("echo", keep_all());
    for command in ["writer ShapeType echo", "reader ShapeType Square", "await 0 matched 1"] {
        cyclone.ask(command);
    }
    await_matches(echoes.endpoint(), 1);
    let publisher = run("publish Square --color COLOR1 --count 1");
    cyclone.ask("relay 1 0");
    assert_eq!(next(&echoes).into_data(), Some(Shape::example(1, 3)));
    publisher.join().unwrap();

    cyclone.ask("writer ShapeType Triangle");
    let subscriber = run("subscribe Triangle --count 1");
    for command in ["await 2 matched 1", "write 2 4 5"] {
        cyclone.ask(command);
    }
    assert_eq!(subscriber.join().unwrap(), "COLOR4 at 5, 2, size 30\n");
}
