"""The answer to `describe`."""

import functools

from streamkws.daemon.sources.wyoming.messages import encode


@functools.lru_cache(maxsize=16)
def describe(phrases: tuple[str, ...], languages: tuple[str, ...]) -> bytes:
    about = {"attribution": {"name": "streamkws", "url": ""}, "installed": True, "version": None}
    models = [
        {"name": phrase, "description": phrase, "phrase": phrase, "languages": languages, **about}
        for phrase in phrases
    ]
    program = {"name": "streamkws", "description": "Typed wake words", "models": models, **about}
    return encode("info", {"wake": [program]})
