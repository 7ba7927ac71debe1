"""Derive the catalogue's word tables from WordNet 3.0 and data/word_lists.toml.

    python scripts/build_wordnet_table.py [--wordnet DIR] [--spelling FILE]

The defaults are where Debian's wordnet-base and wamerican put their files. The spelling list only
confirms inflected forms.
"""

import argparse
import gzip
import io
import json
import re
import tomllib
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader

DATA = Path(__file__).parents[1] / "metal" / "language" / "english" / "data"
PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
# A sense is a word's dominant one if it was tagged this often and makes up this share of its uses.
DOMINANT_COUNT, DOMINANT_SHARE = 3, 0.7
# A form needs no cue from its neighbours if one part of speech makes up this share of its uses.
SURE_SHARE = 0.8
COMMON_VERB_COUNT = 12
SHORT_WORD = 6
# WordNet counts lemmas; this is roughly how their uses divide among their forms.
FORM_SHARES = {"one": 0.75, "many": 0.25, "base": 0.35, "s": 0.1, "past": 0.2, "done": 0.2, "ing": 0.15}
# WordNet holds no function words.
FUNCTION_WORDS = """the and for that this these those with from they them their there then than what when
where which while who whom whose would could should shall she her hers him his its our ours you your yours
was were has had been does did into onto upon unless until since because of to if we my"""


class Reader(WordNetCorpusReader):
    """Reads a bare WordNet folder, which lacks two things that nltk's own copy has."""

    def map_wn(self, version="wordnet"):
        return None

    def open(self, file):
        if file == "lexnames":
            return io.StringIO("".join(f"{index:02d} lex{index} 0\n" for index in range(45)))
        return super().open(file)


class WordNet:
    def __init__(self, folder):
        nltk.data.path.append(str(folder))
        with warnings.catch_warnings(action="ignore"):
            reader = Reader(str(folder), None)
        rows = map(str.split, (folder / "cntlist.rev").read_text().splitlines())
        tagged = {key: int(count) for key, _, count in rows}
        self.senses = defaultdict(list)
        for synset in reader.all_synsets():
            for lemma in synset.lemmas():
                part = synset.pos().replace("s", "a")
                self.senses[lemma.name(), part].append((tagged.get(lemma.key(), 0), lemma))
        self.bases = {
            (form, part): bases
            for part, name in PARTS.items()
            for form, *bases in map(str.split, (folder / f"{name}.exc").read_text().splitlines())
        }

    def count(self, word, part):
        return sum(count for count, _ in self.senses.get((word, part), ()))

    def plain_words(self):
        return [(word, part) for word, part in self.senses if word.isalpha() and word.islower()]

    def mutual_synonyms(self, rejected):
        """(part, word, other) for words whose dominant sense is the same."""
        groups = defaultdict(list)
        for word, part in self.plain_words():
            count, lemma = max(self.senses[word, part], key=lambda sense: sense[0])
            dominant = count >= max(DOMINANT_COUNT, DOMINANT_SHARE * self.count(word, part))
            if dominant and len(word) > 2 and word not in rejected:
                groups[part, lemma.synset().name()].append(word)
        return [(part, a, b) for (part, _), group in groups.items() for a in group for b in group if a != b]

    def full_table(self):
        rows = defaultdict(lambda: (set(), set(), set()))
        for (word, part), senses in self.senses.items():
            if "_" not in word:
                synonyms, antonyms, _ = rows[word.lower(), part]
                for _, lemma in senses:
                    synonyms.update(name.lower() for name in lemma.synset().lemma_names())
                    antonyms.update(other.name().lower() for other in lemma.antonyms())
        for key, bases in self.bases.items():
            rows[key][2].update(bases)
        lines = (
            "\t".join([*key, *(",".join(sorted(column)).replace("_", " ") for column in columns)])
            for key, columns in rows.items()
        )
        return "\n".join(sorted(lines))


class Forms:
    """Inflects words, and knows which part of speech a form most likely is."""

    def __init__(self, wordnet, irregular, spelling):
        self.spelling = spelling
        self.irregular = {
            (word, part): forms
            for part, entries in irregular.items()
            for word, *forms in (entry.split(":") for entry in entries.split())
        }
        self.exceptions = {(base, form) for (form, _), bases in wordnet.bases.items() for base in bases}
        self.uses = defaultdict(Counter)
        for word, part in wordnet.plain_words():
            for slot, form in self.of(word, part).items():
                self.uses[form][part] += (wordnet.count(word, part) + 0.3) * FORM_SHARES.get(slot, 1)

    def of(self, word, part):
        if part in "ar":
            return {"plain": word}
        stem = word[:-1] + "i" if re.search("[^aeiou]y$", word) else word
        with_s = stem + "es" if stem != word or re.search("(s|x|z|ch|sh|go|do)$", word) else word + "s"
        given = self.irregular.get((word, part))
        if part == "n":
            forms = {"one": word, "many": given[0] if given else with_s}
        else:
            doubled = word + word[-1]
            doubles = any((word, doubled + end) in self.exceptions for end in ("ed", "ing"))
            doubles = doubles and doubled + "ing" in self.spelling
            past = (doubled if doubles else stem.removesuffix("e")) + "ed"
            ing = (doubled if doubles else re.sub("(?<=[^e])e$", "", word)) + "ing"
            past, done = given or (past, past)
            forms = {"base": word, "s": with_s, "past": past, "done": done, "ing": ing}
        return {slot: form for slot, form in forms.items() if form == word or form in self.spelling}

    def is_sure(self, form, part):
        uses = self.uses.get(form)
        return not uses or uses[part] >= SURE_SHARE * uses.total()

    def choices(self, pairs):
        """Each form of each word, with the other words in that same form."""
        offers = defaultdict(set)
        for part, word, other in pairs:
            old, new = self.of(word, part), self.of(other, part)
            for form in set(old.values()):
                # "walked" is a past and a participle, so neither "went" nor "gone" is safe for it.
                fitting = {new.get(slot) for slot in old if old[slot] == form}
                if len(fitting) == 1 and None not in fitting:
                    offers[form, part] |= fitting
        table = defaultdict(dict)
        for (form, part), others in offers.items():
            table[form][part] = sorted(other.replace("_", " ") for other in others)
            if self.is_sure(form, part):
                table[form]["*"] = table[form][part]
        return table


def listed(section):
    """(part, word, other) for the entries under a section's parts of speech."""
    for part in PARTS:
        for entry in section[part].split():
            word, arrow, others = entry.partition(">")
            if arrow:
                yield from ((part, word, other) for other in others.split("/"))
            else:
                first, second = entry.split("/")
                yield from ((part, first, second), (part, second, first))


def evaluative_tables(section, forms):
    favourable = {re.split("[/>]", entry)[0] for part in PARTS for entry in section[part].split()}
    pairs = [*listed(section), *(tuple(re.split("[:>]", entry)) for entry in section["blame"].split())]
    praise = forms.choices(pair for pair in pairs if pair[1] in favourable)
    blame = forms.choices(pair for pair in pairs if pair[1] not in favourable)
    return (
        {word: {} for word in section["favourable"].split()} | praise,
        {word: {} for word in section["unfavourable"].split()} | blame,
    )


def finite_verbs(wordnet, forms):
    auxiliaries = {"base": "do", "s": "does", "past": "did"}
    verbs = {}
    for word, part in wordnet.plain_words():
        if (
            part == "v"
            and wordnet.count(word, part) >= COMMON_VERB_COUNT
            and word not in ("be", "do", "have")
        ):
            for slot, form in forms.of(word, part).items():
                if slot in auxiliaries:
                    verbs.setdefault(form, [auxiliaries[slot], word])
    return verbs


def collocations(wordnet, forms, known):
    """Neighbouring words of WordNet's phrases, where the catalogue could replace one of them."""
    pairs = set()
    for phrase, part in wordnet.senses:
        words = phrase.lower().split("_")
        if len(words) == 2 and words[1] != "it":
            first, second = words
            if part == "v":
                pairs.update((form, second) for form in forms.of(first, part).values())
            else:
                pairs.update((first, form) for form in forms.of(second, part).values())
    return {f"{first} {second}" for first, second in pairs if first in known or second in known}


def everyday_table(wordnet, forms, lists):
    added = list(listed(lists["synonyms"]))
    overruled = {(part, word) for part, word, _ in added}
    derived = wordnet.mutual_synonyms(set(lists["rejected"].split()))
    synonyms = forms.choices([*added, *(pair for pair in derived if pair[:2] not in overruled)])
    antonyms = forms.choices(listed(lists["antonyms"]))
    praise, blame = evaluative_tables(lists["evaluative"], forms)
    fixed = collocations(wordnet, forms, {*synonyms, *antonyms, *praise, *blame})
    return {
        "synonyms": synonyms,
        "antonyms": antonyms,
        "praise": praise,
        "blame": blame,
        "verbs": finite_verbs(wordnet, forms),
        "collocations": sorted(fixed | {pair.replace("_", " ") for pair in lists["idioms"].split()}),
    }


def common_words(wordnet, forms):
    """Forms of words that were tagged at least once, and of all short words."""
    found = set(FUNCTION_WORDS.split())
    for word, part in wordnet.plain_words():
        if wordnet.count(word, part) or len(word) <= SHORT_WORD:
            found.update(forms.of(word, part).values())
            if part == "a":
                found.update(forms.spelling & {word.removesuffix("e") + end for end in ("er", "est")})
    found.update(form for form, _ in wordnet.bases if len(form) <= SHORT_WORD and form in forms.spelling)
    return sorted(word for word in found if len(word) > 1)


def write(name, text):
    (DATA / name).write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"{name}: {(DATA / name).stat().st_size:,} bytes")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--spelling", type=Path, default=Path("/usr/share/dict/american-english"))
    arguments = parser.parse_args()
    lists = tomllib.loads((DATA / "word_lists.toml").read_text(encoding="utf-8"))
    wordnet = WordNet(arguments.wordnet)
    forms = Forms(wordnet, lists["irregular"], set(arguments.spelling.read_text(encoding="utf-8").split()))
    write("wordnet.tsv.gz", wordnet.full_table())
    write("words.txt.gz", "\n".join(common_words(wordnet, forms)))
    write("everyday.json.gz", json.dumps(everyday_table(wordnet, forms, lists), sort_keys=True))
    header = re.findall(r"(?m)^  \d+ (.*?) *$", (arguments.wordnet / "data.adj").read_text()[:4000])
    (DATA / "WORDNET_LICENSE.txt").write_text("\n".join(header) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
