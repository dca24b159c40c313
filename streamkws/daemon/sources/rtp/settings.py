"""The keys of the `rtp` source."""

from dataclasses import replace

from streamkws.daemon.sources import keys, listening
from streamkws.daemon.sources.rtp.payloads import Codec, default_types, parse_codec
from streamkws.daemon.sources.rtp.receiver import Rtp
from streamkws.settings.document import Value

KEYS = (*listening.KEYS, "payload_types", "reorder_ms", "max_senders")
REQUIRED = ()


def parse(name: str, fields: keys.Fields) -> Rtp:
    return Rtp(
        name,
        listening.parse(fields, default_port=40000, default_idle_s=10),
        default_types() | (_types(fields["payload_types"]) if "payload_types" in fields else {}),
        keys.whole_or(fields, "reorder_ms", 80, 0, 400) / 1000,
        keys.whole_or(fields, "max_senders", 1024, 1, 65536),
    )


def _types(value: Value) -> dict[int, Codec]:
    types: dict[int, Codec] = {}
    for key, codec in value.pairs('one might be "96: L16/16000"'):
        number = keys.whole(replace(key, label="a payload type"), 0, 127)
        if 64 <= number <= 95:
            raise key.error(f"payload type {number} cannot be told from RTCP; use one from 96 to 127")
        if number in types:
            raise key.error(f"payload type {number} is given twice; remove one")
        types[number] = replace(codec, label=f"payload type {number}").parse(parse_codec)
        if types[number].name == "G722":
            keys.need_extra(key, "G722", "g722", "G.722")
    return types
