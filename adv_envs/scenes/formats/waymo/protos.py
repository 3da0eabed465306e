"""The fields that we read of Waymo's `Scenario` and TensorFlow's `Example`, declared without either package."""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from adv_envs.errors import SceneError

# Each field is "number name type"; a star marks a repeated one. Enums are plain integers.
_MESSAGES = {
    "Scenario": "2 tracks Track*, 4 objects_of_interest int32*, 5 scenario_id bytes, 6 sdc_track_index int32, "
    "7 dynamic_map_states DynamicMapState*, 8 map_features MapFeature*",
    "Timestamps": "1 seconds double*",  # A Scenario's field 1 is declared apart, since an Example has one too.
    "Track": "1 id int32, 2 object_type int32, 3 states ObjectState*",
    "ObjectState": "2 x double, 3 y double, 4 z double, 5 length float, 6 width float, 7 height float, "
    "8 heading float, 9 vx float, 10 vy float, 11 valid bool",
    "DynamicMapState": "1 lane_states LaneState*",
    "LaneState": "1 lane int64, 2 state int32, 3 stop_point Point",
    "MapFeature": "1 id int64, 3 lane Lane, 4 road_line Line, 5 road_edge Line, 7 stop_sign StopSign, "
    "8 crosswalk Area, 9 speed_bump Area, 10 driveway Area",
    "Point": "1 x double, 2 y double, 3 z double",
    "Lane": "1 speed_limit_mph double, 2 type int32, 8 points Point*, 9 entry_lanes int64*, 10 exit_lanes int64*, "
    "11 left Neighbor*, 12 right Neighbor*",
    "Neighbor": "1 feature_id int64",
    "Line": "1 type int32, 2 points Point*",
    "StopSign": "1 lanes int64*, 2 position Point",
    "Area": "1 points Point*",
    "Example": "1 features Features",
    "Features": "1 entries Entry*",
    "Entry": "1 name bytes, 2 feature Feature",
    "Feature": "1 texts Texts, 2 floats Floats, 3 integers Integers",
    "Texts": "1 values bytes*",
    "Floats": "1 values float*",
    "Integers": "1 values int64*",
}


@functools.cache
def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="scenes.proto", package="scenes", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(", ")):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.rstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".scenes.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()  # A separate pool cannot clash with an installed TensorFlow.
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"scenes.{name}")) for name in _MESSAGES}


def parse_message(message: str, data: bytes) -> Any:
    """Return a "Scenario", its "Timestamps", or an "Example"."""
    try:
        return _classes()[message].FromString(data)
    except DecodeError as error:
        raise SceneError("it is neither a Waymo Scenario nor a tf.Example. Give Open Motion records.") from error
