import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import plain_decoder

from streamkws.search.arbiter import longer_keywords
from streamkws.search.decoder import Decoder, Search
from streamkws.search.graph import build_graph
from streamkws.search.viterbi import align
from streamkws.search.vocabulary import Vocabulary, decode_word_loop

STATES = 6
words = st.lists(st.integers(1, STATES - 1), min_size=1, max_size=3).map(tuple)
pronunciations = st.lists(words.map(lambda word: [word]), min_size=1, max_size=3)
keyword_lists = st.lists(st.lists(pronunciations, min_size=1, max_size=2), min_size=1, max_size=3)
seeds = st.integers(0, 2**32 - 1)


def random_scores(seed, frames):
    """Multiples of 1/1024, so that sums are exact and both decoders break ties alike."""
    return (np.random.default_rng(seed).integers(-4096, 1, (frames, STATES)) / 1024).astype(np.float32)


def spoken(*states):
    scores = np.full((len(states), STATES), -20, np.float32)
    scores[range(len(states)), states] = 0
    return scores


def search_for(keywords, floor=-6.0, longest=4, hold=3):
    graph = build_graph((number, way) for number, ways in enumerate(keywords) for way in ways)
    return Search.over(graph, np.full(len(keywords), floor, np.float32), 1.5, longest, hold)


def decode(search, scores, block):
    decoder, found = Decoder(search), []
    while decoder.frame < len(scores):
        for each in decoder.advance(scores[decoder.frame : decoder.frame + block]):
            found.append((decoder.frame, each.keyword, each.start, tuple(each.nodes), each.score))
    return found


@settings(max_examples=60)
@given(keyword_lists, seeds, st.integers(1, 50), st.integers(1, 5), st.integers(1, 5))
def test_the_decoder_agrees_with_the_plain_one(keywords, seed, block, longest, hold):
    search, scores = search_for(keywords, longest=longest, hold=hold), random_scores(seed, 120)
    assert decode(search, scores, block) == plain_decoder.decode(search, scores)


def test_a_hypothesis_carries_its_boundaries_and_its_pause():
    search = search_for([[[[(1, 2)], [(3, 4)]]]])
    ((frame, _, start, nodes, _),) = decode(search, spoken(5, 1, 1, 2, 0, 0, 3, 4, 4, 4, 5, 5, 5, 5), 99)
    assert (frame, start) == (13, 1)
    assert search.graph.state[list(nodes)].tolist() == [1, 1, 2, 0, 0, 3, 4, 4, 4]


@pytest.mark.parametrize(("pause", "hypotheses"), [(4, 1), (5, 0)])
def test_a_token_cannot_wait_for_ever(pause, hypotheses):
    search = search_for([[[[(1, 2)], [(3, 4)]]]], longest=4)
    assert len(decode(search, spoken(1, 2, *[0] * pause, 3, 4, 5, 5, 5), 99)) == hypotheses


def test_the_clock_counts_beyond_32_bits():
    decoder = Decoder(search_for([[[[(1, 2)]]]]))
    decoder.frame = 2**40
    (found,) = decoder.advance(spoken(5, 1, 2, 5, 5, 5))
    assert (found.start, found.stop) == (2**40 + 1, 2**40 + 3)


def test_alignment_picks_the_pronunciation_that_was_said():
    graph = build_graph([(0, [[(1, 2), (3, 2)], [(4, 5)]])], pause_at_ends=True)
    said = [0, 3, 3, 2, 4, 5, 5, 0]
    path = align(graph, spoken(*said))
    assert graph.state[path].tolist() == said
    assert graph.word[path].tolist() == [-1, 0, 0, 0, 1, 1, 1, -1]
    assert align(graph, spoken(1, 2, 4)) is None


def best_word_sequence(probabilities, scores):
    """By trying every way to cut the frames into words, and each word into its states."""
    best = [0.0]
    for stop in range(1, len(scores) + 1):
        ways = [-np.inf]
        for (word, probability), start in itertools.product(probabilities.items(), range(stop)):
            for cuts in itertools.combinations(range(start + 1, stop), len(word) - 1):
                spans = zip(itertools.pairwise((start, *cuts, stop)), word, strict=True)
                ways.append(
                    best[start] + np.log(probability) + sum(scores[a:b, s].sum() for (a, b), s in spans)
                )
        best.append(max(ways))
    return best


@settings(max_examples=30)
@given(st.dictionaries(words, st.floats(0.001, 0.2), min_size=2, max_size=6), seeds)
def test_the_vocabulary_finds_the_best_words_but_no_banned_one(probabilities, seed):
    vocabulary, scores = Vocabulary.of(probabilities), random_scores(seed, 8)
    banned, *allowed = probabilities
    entry = np.array([0] + [-np.inf] * len(scores), np.float32)
    between, _, _ = decode_word_loop(vocabulary, scores, entry, vocabulary.last_nodes([banned]), 1000.0, 100)
    expected = best_word_sequence({word: probabilities[word] for word in allowed} | {(0,): 0.5}, scores)
    assert between == pytest.approx(expected, abs=1e-4)


def test_a_keyword_yields_only_to_those_that_contain_it():
    keywords = [[("a", "b")], [("a", "b", "c")], [("x", "a", "b")], [("a", "c")], [("a", "b")]]
    assert longer_keywords(keywords) == [[1, 2], [], [], [], [1, 2]]
    assert longer_keywords([[("a",), ("a", "b", "c")], [("a", "b")]]) == [[], []]
