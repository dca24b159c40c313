"""Audio files and pipes, read in flat memory."""

import contextlib
import io
import logging
import os
import re
import shlex
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from streamkws.arrays import Floats
from streamkws.audio import lengths
from streamkws.audio.folders import RAW_SUFFIXES, STANDARD_INPUT
from streamkws.audio.mix import mix_down
from streamkws.audio.pcm import PcmFormat
from streamkws.errors import InputError

log = logging.getLogger(__name__)

CHUNK_SAMPLES = 1 << 17  # over all channels
PIPE_CHUNK_S = 0.08  # libsndfile waits for a whole chunk, so this bounds the delay that it adds

# A writer that cannot go back to the header leaves a size of 0 there, or one near 2 or 4 GiB.
_PLACEHOLDER_BYTES = 0x7FFF_0000
_UNKNOWN_FRAMES = 1 << 48
# libsndfile corrects the size of a file that was cut short, and mentions that only in its log.
_CORRECTED_SIZE = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)", re.MULTILINE
)
_SAMPLE_BYTES = {
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
_SIGNATURES = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"ID3\3", b"ID3\4", b".snd", b"NIST")
_PIPED_NAME = "standard input"
_RAW_ADVICE = "describe its samples, as in streamkws spot --raw s16le:16000"


class _ForwardOnly(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which garbles MP3 and fails on FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


class AudioFile:
    """An open file or pipe. `frames` or `chunks` gives its samples, once, at full scale 1.0."""

    def __init__(self, name: str, descriptor: int, sample_rate: int, channels: int) -> None:
        self.name, self.sample_rate, self.channels = name, sample_rate, channels
        self._descriptor = descriptor

    def bytes_read(self) -> int:
        """Not for pipes."""
        return os.lseek(self._descriptor, 0, os.SEEK_CUR)

    def chunks(self) -> Iterator[Floats]:
        """The mean of the channels."""
        return map(mix_down, self.frames())

    def frames(self) -> Iterator[Floats]:
        """Arrays of (frames, channels). Damage raises InputError after all that precedes it."""
        n_frames = 0
        try:
            for frames in self._read():
                n_frames += len(frames)
                yield frames
        except (OSError, soundfile.LibsndfileError) as error:
            where = f"after {n_frames / self.sample_rate:.2f} s"
            raise InputError(f"{self.name}: damaged or cut short {where} ({_cause(error)})") from error
        self._check_length(n_frames)

    def _read(self) -> Iterator[Floats]:
        raise NotImplementedError

    def _check_length(self, n_frames: int) -> None:
        if n_frames == 0:
            raise InputError(f"{self.name}: it holds no audio")

    def _read_to_end(self, frame_bytes: int, decode: Callable[[bytes], Floats]) -> Iterator[Floats]:
        pending = b""
        while arrived := os.read(self._descriptor, CHUNK_SAMPLES):
            pending += arrived
            whole = len(pending) - len(pending) % frame_bytes
            yield decode(pending[:whole])
            pending = pending[whole:]


class _Headerless(AudioFile):
    def __init__(self, name: str, descriptor: int, pcm: PcmFormat) -> None:
        super().__init__(name, descriptor, pcm.sample_rate, pcm.channels)
        self._pcm, self._is_at_start = pcm, True

    def _read(self) -> Iterator[Floats]:
        return self._read_to_end(self._pcm.frame_bytes, self._decode)

    def _decode(self, data: bytes) -> Floats:
        if self._is_at_start and data.startswith(_SIGNATURES):
            raise InputError(f"{self.name}: it has a header, which says what it holds; leave out --raw")
        self._is_at_start = False
        return self._pcm.frames(data)


class _WithHeader(AudioFile):
    def __init__(self, name: str, descriptor: int, sound: _ForwardOnly, is_pipe: bool) -> None:
        super().__init__(name, descriptor, sound.samplerate, sound.channels)
        self._sound, self._is_pipe = sound, is_pipe
        self._is_mpeg: bool = sound.subtype.startswith("MPEG")
        self._frame_bytes: int = _SAMPLE_BYTES.get(sound.subtype, 0) * sound.channels
        is_plain_wav = sound.format in ("WAV", "WAVEX") and self._frame_bytes > 0
        data_bytes = sound.frames * self._frame_bytes
        self._is_open_ended = is_plain_wav and (
            not 0 < data_bytes < _PLACEHOLDER_BYTES
            or (not is_pipe and lengths.wav_outruns_its_header(descriptor, data_bytes))
        )

    def _read(self) -> Iterator[Floats]:
        # libsndfile would stop at the stated size, but it leaves the descriptor at the first sample.
        return self._read_to_end(self._frame_bytes, self._decode) if self._is_open_ended else self._decoded()

    def _decoded(self) -> Iterator[Floats]:
        sound = self._sound
        n_frames = CHUNK_SAMPLES // sound.channels
        if self._is_pipe:
            n_frames = min(n_frames, 1 + int(PIPE_CHUNK_S * self.sample_rate))
        while True:
            # A read that fails does not say how far it got.
            frames = np.full((n_frames, sound.channels), np.nan, np.float32)
            try:
                frames = sound.read(out=frames)
            except soundfile.LibsndfileError:
                yield frames[~np.isnan(frames[:, -1])]
                if self._is_mpeg and not self._is_pipe and not lengths.unread_bytes(self._descriptor):
                    return  # a recorded stream ends within a frame
                raise
            if not len(frames):
                return
            yield frames

    def _decode(self, data: bytes) -> Floats:
        frames: Floats = soundfile.read(
            io.BytesIO(data),
            dtype="float32",
            always_2d=True,
            format="RAW",
            subtype=self._sound.subtype,
            endian="BIG" if self._sound.endian == "BIG" else "LITTLE",
            samplerate=self.sample_rate,
            channels=self.channels,
        )[0]
        return frames

    def _check_length(self, n_frames: int) -> None:
        if n_frames == 0:
            raise InputError(f"{self.name}: no audio follows its header")
        if self._has_unread_part():
            raise InputError(
                f"{self.name}: only its first {n_frames / self.sample_rate:.2f} s can be read, "
                f"as when files were joined end to end; {_advice(self.name)}"
            )
        if not self._is_open_ended and self._header_promised_more_than(n_frames):
            log.warning("%s: cut short; searched the %.2f s it holds", self.name, n_frames / self.sample_rate)

    def _has_unread_part(self) -> bool:
        can_be_joined = not self._is_pipe and (self._is_mpeg or self._sound.format == "OGG")
        return can_be_joined and lengths.more_audio_follows(self._descriptor, is_mpeg=self._is_mpeg)

    def _header_promised_more_than(self, n_frames: int) -> bool:
        if corrected := _CORRECTED_SIZE.search(self._sound.extra_info):
            return int(corrected[2]) < int(corrected[1]) < _PLACEHOLDER_BYTES
        promised: int = self._sound.frames
        return not self._is_mpeg and n_frames < promised < _UNKNOWN_FRAMES  # MPEG's is often an estimate


@contextlib.contextmanager
def open_audio(path: str, raw: PcmFormat | None = None) -> Iterator[AudioFile]:
    """Open a file, a named pipe or `-`. The format comes from `raw` or the header, never from the name."""
    piped = path == STANDARD_INPUT
    name = _PIPED_NAME if piped else path
    with contextlib.ExitStack() as stack:
        try:
            descriptor = 0 if piped else stack.enter_context(Path(path).open("rb", buffering=0)).fileno()
            status = os.fstat(descriptor)
        except OSError as error:
            raise InputError(f"{name}: {_cause(error)}") from error
        if os.isatty(descriptor):
            raise InputError(f"{name}: this is a terminal; pipe audio in, or name a file")
        is_pipe = not stat.S_ISREG(status.st_mode)
        if not is_pipe and status.st_size == 0:
            raise InputError(f"{name}: the file is empty")
        if raw:
            yield _Headerless(name, descriptor, raw)
            return
        try:
            # A duplicate, because some versions of libsndfile close the descriptor on failure in any case.
            sound = stack.enter_context(_ForwardOnly(os.dup(descriptor)))
            is_packed_wav = sound.format == "WAV" and sound.subtype not in _SAMPLE_BYTES
            if is_packed_wav and not sound.frames and not is_pipe:
                sound = stack.enter_context(
                    _ForwardOnly(stack.enter_context(lengths.unsized_wav(descriptor)))
                )
            if sound.format == "MP3" and not is_pipe and not lengths.mp3_states_its_length(descriptor):
                sound = stack.enter_context(_ForwardOnly(lengths.OverstatedMp3(descriptor)))
        except (OSError, soundfile.LibsndfileError) as error:
            raise InputError(f"{name}: cannot read it as audio ({_cause(error)}); {_advice(name)}") from error
        # MPEG audio has no signature, and quiet samples often begin as its frames do.
        if sound.subtype == "MPEG_LAYER_I" or (sound.format == "MP3" and _is_named_raw(path)):
            raise InputError(f"{name}: it has no header; {_RAW_ADVICE}")
        yield _WithHeader(name, descriptor, sound, is_pipe)


def _is_named_raw(path: str) -> bool:
    return Path(path).suffix.lower() in RAW_SUFFIXES


def _advice(path: str) -> str:
    if _is_named_raw(path):
        return _RAW_ADVICE
    source = shlex.quote(f"file:{path}" if ":" in path else path)  # ffmpeg would see a protocol
    if path == _PIPED_NAME or not path.isprintable():  # shown with escapes, it would name another file
        source = "INPUT"
    return f"try: ffmpeg -v error -i {source} -f wav - | streamkws spot -k PHRASE -"


def _cause(error: OSError | soundfile.LibsndfileError) -> str:
    if isinstance(error, OSError):
        return str(error.strerror)
    return str(error.error_string).removeprefix("Error : ").rstrip(".")
