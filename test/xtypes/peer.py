"""A Cyclone DDS 11 writer and reader of ShapeExtendedType, which end when their input does."""

import select
import sys
from dataclasses import dataclass

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlEnum, IdlStruct, types
from cyclonedds.idl.annotations import appendable, key
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic


@appendable
class ShapeFillKind(IdlEnum, typename="ShapeFillKind"):
    SOLID_FILL = 0
    TRANSPARENT_FILL = 1
    HORIZONTAL_HATCH_FILL = 2
    VERTICAL_HATCH_FILL = 3


@dataclass
@appendable
class ShapeExtendedType(IdlStruct, typename="ShapeExtendedType"):
    color: types.bounded_str[128]
    key("color")
    x: types.int32
    y: types.int32
    shapesize: types.int32
    fillKind: ShapeFillKind
    angle: types.float32


def main() -> None:
    participant = DomainParticipant()
    qos = Qos(
        Policy.Reliability.Reliable(10**9),
        Policy.Durability.TransientLocal,
        Policy.DataRepresentation(use_xcdrv2_representation=True),
        Policy.IgnoreLocal.Participant,
    )
    topic = Topic(participant, "xtypes", ShapeExtendedType)
    writer, reader = DataWriter(participant, topic, qos), DataReader(participant, topic, qos)
    writer.write(ShapeExtendedType("BLUE", 1, 2, 30, ShapeFillKind.VERTICAL_HATCH_FILL, 0.5))
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        for shape in reader.take():
            if shape.sample_info.valid_data:
                fill, angle = ShapeFillKind(shape.fillKind).value, f"{shape.angle:g}"
                print(shape.color, shape.x, shape.y, shape.shapesize, fill, angle, flush=True)


if __name__ == "__main__":
    main()
