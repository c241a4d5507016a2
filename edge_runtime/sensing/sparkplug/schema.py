"""The part of Sparkplug B's protobuf schema that is used here. Other fields are passed over."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# By field number. `*` repeats, and `|` marks the alternatives of `value`. Text is taken as bytes,
# so that one badly encoded string does not spoil its whole message.
_MESSAGES = {
    "Payload": {
        1: "uint64 timestamp",
        2: "*Metric metrics",
        3: "uint64 seq",
        4: "bytes uuid",
        5: "bytes body",
    },
    "Metric": {
        1: "bytes name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        5: "bool is_historical",
        7: "bool is_null",
        9: "Properties properties",
        10: "|uint32 int_value",
        11: "|uint64 long_value",
        12: "|float float_value",
        13: "|double double_value",
        14: "|bool boolean_value",
        15: "|bytes string_value",
        16: "|bytes bytes_value",
        17: "|bytes dataset_value",
        18: "|Template template_value",
    },
    "Template": {2: "*Metric metrics", 5: "bool is_definition"},
    "Properties": {1: "*bytes keys", 2: "*Property values"},
    "Property": {3: "|uint32 int_value", 4: "|uint64 long_value"},
}
DOUBLE, BOOLEAN, STRING, INT64, DOUBLE_ARRAY = 10, 11, 12, 4, 31  # some of the datatypes


def _payload_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            kind, field_name = declaration.lstrip("*|").split()
            field = message.field.add(name=field_name, number=number)
            field.label = kinds.LABEL_REPEATED if declaration[0] == "*" else kinds.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if declaration[0] == "|":
                field.oneof_index = 0
        if any(field.HasField("oneof_index") for field in message.field):
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()
