"""Draws the view as lines that fit a terminal. All text is `Text`, in which rich reads no markup."""

import itertools
import math
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, OverflowMethod
from rich.text import Text

from streamkws.cli.console import columns, printable
from streamkws.cli.live.state import ViewState
from streamkws.daemon.events.event import Event
from streamkws.detection import Detection

QUIETEST_DB = -70.0
FRESH_S = 3.0  # for which a score stays bright, and clipping is shown
THRESHOLD_AT, DECADES = 0.4, 5  # a bar runs from 100 times the budget to a thousandth of it
WIDEST_BAR = 50
ROOMY_WIDTH, ROOMY_HEIGHT = 64, 16
SURE_PHONE, DOUBTFUL_PHONE = 0.3, 0.03


class Drawing:
    """Renders a `ViewState`. rich asks for the lines at each refresh, with the terminal's size then."""

    def __init__(self, state: ViewState) -> None:
        self._state = state
        self._longest = max(len("keyword"), *map(columns, state.budgets))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        self._width, height = options.max_width, options.size.height
        self._marks = ("#", ".", "|") if options.ascii_only else ("■", "·", "┃")
        self._cut: OverflowMethod = "crop" if options.ascii_only else "ellipsis"
        self._is_roomy = self._width >= ROOMY_WIDTH
        self._name_width = min(self._longest, max(self._width // 3, 7))
        figures_width = 27 if self._is_roomy else 14
        self._bar_width = min(max(self._width - self._name_width - figures_width, 5), WIDEST_BAR)

        gap = [Text()] if height >= ROOMY_HEIGHT else []
        warning = list(text.wrap(console, self._width))[:2] if (text := self._warning()) else []
        top = [self._title(), self._level(), *warning, *gap]
        bottom = [*gap, *self._learned()]
        room = max(height - len(top) - len(gap) - len(bottom), 2)
        keywords = list(self._keywords(max(room // 2, room - 8, 2)))
        room -= len(keywords)
        events = list(itertools.islice(self._events(), room))
        lines = [*top, *keywords, *gap, *events, *[Text()] * (room - len(events)), *bottom]
        for line in lines[:height]:
            line.no_wrap, line.overflow = True, self._cut
            yield line

    def _title(self) -> Text:
        verifier = "on" if self._state.verifying else "off"
        more = f"  verifier {verifier}  Ctrl-C ends", "dim"
        return Text.assemble(("streamkws  ", "bold"), printable(self._state.device), more)

    def _level(self) -> Text:
        state = self._state
        is_clipped = state.now_s - state.clipped_s < FRESH_S
        bar = self._bar(1 - state.level_db / QUIETEST_DB, "red" if is_clipped else "cyan")
        figure = ("  clipping", "bold red") if is_clipped else (f"{state.level_db:5.0f} dBFS", "dim")
        return Text.assemble(self._name("level", "dim"), bar, figure)

    def _warning(self) -> Text:
        state = self._state
        if not (state.warning or state.has_sound) and state.now_s - state.first_audio_s > FRESH_S:
            return Text("only silence so far; is it muted? streamkws doctor finds out", "yellow")
        return Text(printable(state.warning), "yellow")

    def _keywords(self, room: int) -> Iterator[Text]:
        """Yields a row for each keyword. If they do not all fit, those heard last come first."""
        state, at = self._state, round(THRESHOLD_AT * self._bar_width)
        scale = f"{' ' * (at - 4)}threshold"[: self._bar_width].ljust(self._bar_width)
        heading = "  fa/hour  heard  lessons" if self._is_roomy else " fa/hour   n"
        yield Text.assemble(self._name("keyword"), scale, heading, style="dim")
        if len(state.budgets) < room:
            yield from map(self._keyword, state.budgets)
            return
        unheard = (phrase for phrase in state.budgets if phrase not in state.latest)
        shown = max(room - 2, 1)
        yield from map(
            self._keyword, itertools.islice(itertools.chain(reversed(state.latest), unheard), shown)
        )
        if room > 2:
            yield Text(f"and {len(state.budgets) - shown} more", "dim")

    def _keyword(self, phrase: str) -> Text:
        state, share, rate, style, is_fresh = self._state, 0.0, "", "", False
        if phrase in state.latest:
            heard_s, found = state.latest[phrase]
            share = THRESHOLD_AT + math.log10(state.budgets[phrase] / max(found.fa_per_hour, 1e-30)) / DECADES
            share = max(share, 1 / self._bar_width)
            is_fresh = state.now_s - heard_s < FRESH_S
            rate, style = _rate(found), f"{'bold' if is_fresh else 'dim'} {_colour(found)}"
        figures = f" {rate:>7} {state.counts[phrase]:>3}"
        if self._is_roomy:
            n_positives = state.profile.adapted.n_positives.get(phrase, 0) if state.profile else "-"
            figures = f"  {rate:>7}  {state.counts[phrase]:>5}  {n_positives:>7}"
        bar = self._bar(share, style, threshold=True)
        return Text.assemble(self._name(phrase, style if is_fresh else ""), bar, figures)

    def _events(self) -> Iterator[Text]:
        if not self._state.events:
            yield Text("say a keyword", "dim")
        for event in self._state.events:
            yield from self._event(event)

    def _event(self, event: Event) -> Iterator[Text]:
        assert event.detection
        found, colour = event.detection, _colour(event.detection)
        verdict = "heard" if found.accepted else "rejected" if found.n_best else "near miss"
        yield Text.assemble(
            (f"{event.time.astimezone():%H:%M:%S}  ", "dim"),
            (f"{verdict:<9}  ", colour),
            (printable(found.keyword), "bold" if found.accepted else ""),
            (f"  {_rate(found)} fa/hour" if self._is_roomy else "", "dim"),
        )
        indent = " " * (10 if self._is_roomy else 2)
        line = Text(indent)
        for phone in found.phones:
            sure = phone.confidence
            style = "green" if sure >= SURE_PHONE else "yellow" if sure >= DOUBTFUL_PHONE else "red"
            cell = Text.assemble((printable(phone.phone), style), (f" {100 * sure:.0f}", "dim"))
            if line.cell_len + cell.cell_len > self._width:
                yield line
                line = Text(indent)
            line.append_text(cell).append("  ")
            line.truncate(self._width)
        yield line

    def _learned(self) -> list[Text]:
        if not (profile := self._state.profile):
            return [Text("nothing is being learned", "dim")]
        adapted, count = profile.adapted, len(profile.memory.examples)
        voice = [f"{count} example{'s' * (count != 1)}"]
        if adapted.gaussians and adapted.gaussians.offsets:
            voice.append(
                f"fitted for {len(adapted.gaussians.offsets)} of {len(self._state.budgets)} keywords"
            )
        if adapted.propagation:
            voice.append("comparing repeats")
        if len(voice) == 1:
            voice.append("not fitted yet")
        if profile.memory.is_frozen:
            voice.append("frozen")
        room = "removing echoes" if self._state.has_echoes else "no echoes found"
        parts = [Text.assemble(("voice ", "dim"), ", ".join(voice)), Text.assemble(("room ", "dim"), room)]
        joined = Text("   ").join(parts)
        return [joined] if joined.cell_len <= self._width else parts

    def _name(self, text: str, style: str = "") -> Text:
        name = Text(printable(text), style)
        name.truncate(self._name_width, overflow=self._cut, pad=True)
        return name.append("  ")

    def _bar(self, share: float, style: str, *, threshold: bool = False) -> Text:
        """Draws a bar, which passes the threshold's mark exactly when the share does."""
        full, empty, mark = self._marks
        width, at = self._bar_width, round(THRESHOLD_AT * self._bar_width)
        filled = min(max(round(share * width), 0), width)
        if threshold:
            filled = max(filled, at + 2) if share >= THRESHOLD_AT else min(filled, at)
        bar = Text.assemble((full * filled, style), (empty * (width - filled), "dim"))
        return Text.assemble(bar[:at], mark, bar[at + 1 :]) if threshold else bar


def _colour(found: Detection) -> str:
    return "green" if found.accepted else "yellow"


def _rate(found: Detection) -> str:
    return "<0.0001" if found.fa_per_hour < 1e-4 else f"{float(f'{found.fa_per_hour:.2g}'):g}"
