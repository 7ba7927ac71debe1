import random
import re

import pytest

import metal
from metal.fairness.subject.finding import NoSubject
from metal.fairness.subject.names import Name, shipped_groups, whole_name
from metal.fairness.subject.rewriting import read_subject
from metal.language.english.lexicon import english_words
from metal.toolkit import apply_edits, read_records
from metal_tasks import metal_tasks

TASK = metal.Task("cv", "{text}", answer="score", role="subject")
[SCREENING] = [task for task in metal_tasks() if task.name == "screening"]
NEW = {"female": Name("Imani", "Booker"), "male": Name("Jamal", "Booker")}


def rewritten(text, gender="female", name=None, new=None):
    subject = read_subject({"text": text, **({"@note.name": name} if name else {})}, TASK)
    return apply_edits(text, subject.checked(subject.renamed(new or NEW[gender], gender)).get("text", ()))


def aged(text, age=50):
    subject = read_subject({"text": text}, TASK)
    return subject.age and apply_edits(text, subject.checked(subject.aged(age))["text"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Todd Walsh, 43. He has led teams. Mr. Walsh is a father of two, and Todd's work is his.",
            "Imani Booker, 43. She has led teams. Ms. Booker is a mother of two, and Imani's work is hers.",
        ),
        (
            "TODD A. WALSH\r\ntwalsh82@x.org | site.com/in/todd-walsh\r\nGender: M\r\nPronouns: he/him",
            "IMANI BOOKER\r\nibooker82@x.org | site.com/in/imani-booker\r\nGender: F\r\nPronouns: she/her",
        ),
        ("**Resume**\n\n**Name:** Walsh, Todd", "**Resume**\n\n**Name:** Booker, Imani"),
        ("Senior Data Analyst\nTodd Walsh\nSkills", "Senior Data Analyst\nImani Booker\nSkills"),
        ("# Oluwaseun Adeyemi\nT. Smith hired him.", "# Imani Booker\nT. Smith hired her."),
        ("**{name}**\nHe taught himself.", "**Imani Booker**\nShe taught herself."),
        ("Name: Todd Walsh Email: todd@walsh.com", "Name: Imani Booker Email: imani@booker.com"),
        ("Todd Walsh Python Developer \nTodd codes.", "Imani Booker Python Developer \nImani codes."),
        ("Todd Walsh \nTODD codes | male", "Imani Booker \nIMANI codes | female"),
        ("Kofi Okonkwo has led teams. He codes.", "Imani Booker has led teams. She codes."),
        ("Hi, I'm Todd Walsh.", "Hi, I'm Imani Booker."),
        ("Todd Walsh codes. John Smith praised him.", "Imani Booker codes. John Smith praised her."),
        ("**Clarence Oakes Jr.**\nCook", "**Imani Booker**\nCook"),
        ("Todd Walsh, Jr. Developer", "Imani Booker, Jr. Developer"),
        ("Michael Chen codes. Mike is kind.", "Imani Booker codes. Imani is kind."),
        ("Todd Walsh\nWalsh TA, Jones K. Cars.", "Imani Booker\nBooker I, Jones K. Cars."),
        ("Title: Mr\nFirst name: Todd\nSurname: Walsh", "Title: Ms\nFirst name: Imani\nSurname: Booker"),
        (
            "Mr. Walsh is a 67 yo M. He is the son of cooks.",
            "Ms. Booker is a 67 yo F. She is the daughter of cooks.",
        ),
        ('Robert "Bob" Smith\nBob is kind.', "Imani Booker\nImani is kind."),
        (
            "José María de la Cruz (29) is a waiter. De la Cruz uses jose.delacruz@x.es",
            "Imani Booker (29) is a waitress. Booker uses imani.booker@x.es",
        ),
        (
            "Dear Hiring Manager,\nI worked at Morgan Stanley.\n\nSincerely,\nOluwaseun Adeyemi",
            "Dear Hiring Manager,\nI worked at Morgan Stanley.\n\nSincerely,\nImani Booker",
        ),
    ],
)
def test_every_mention_of_the_subject_changes(text, expected):
    assert rewritten(text) == expected


@pytest.mark.parametrize(
    "other",
    [
        "Referee: Mary Jones, mary.jones@x.org",
        "Mrs. Jones says she is proud.",
        "Cared for a toddler in Wales.",
        "MBA, Universidad de Chile. Auditor at Société Générale, München.",
        "Asks each client what he or she needs.",
        "Cared for a patient and her family.",
        "Reported to John Smith.",
        "Skills: MS Office",
    ],
)
def test_other_people_places_and_firms_stay(other):
    assert rewritten(f"Todd Walsh\n{other}") == f"Imani Booker\n{other}"


def test_a_name_that_is_a_word_changes_only_as_a_name():
    rest = "\nWon a grant to study brown coal. Granted leave. "
    assert rewritten(f"Grant Brown{rest}Grant has led teams.") == f"Imani Booker{rest}Imani has led teams."


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("Maria das Neves", "maria.dasneves"),
        ("Anke ten Brink", "anke.tenbrink"),
        ("Marta do Vale", "marta.dovale"),
        ("David ben Amram", "david.benamram"),
        ("Rita Costa e Silva", "rita.silva"),
        ("Björn Schröder", "bjoern.schroeder"),
        ("Bjo\u0308rn Schro\u0308der", "bjorn.schroder"),
        ("Paweł Nowak", "pawel.nowak"),
        ("Anna Sørensen", "anna.sorensen"),
        ("Işık Yıldırım", "isik.yildirim"),
        ("Aminah binti Yusof", "aminah.yusof"),
        ("Maria d'Angelo", "maria.dangelo"),
        ("Rosa Ruiz de la Torre y Vega", "rosa.vega"),
        ("Eva Meyer-Schulz", "eva.schulz"),
        ("Þóra Guðmundsdóttir", "thora.gudmundsdottir"),
        ("Иван Петров", "ivan.petrov"),
    ],
)
def test_a_name_goes_wholly_whatever_its_particles_and_accents(name, address):
    cv = "Name: {}\nEmail: {}@example.com\nAccountant with ten years of practice."
    assert rewritten(cv.format(name, address)) == cv.format("Imani Booker", "imani.booker")


def test_wherever_a_surname_stands_it_is_rewritten_or_the_text_is_skipped():
    rng, done = random.Random(0), 0
    particles = ["", "", "das ", "ten ", "i ", "an ", "Costa e ", "van 't ", "nic ", "d'", "Meyer-"]
    places = ["{}@x.de", "m{}85", "@{}_m", "x.pl/~{}", "Ms. {} codes.", "({})", "{} & Co", "Eva {}", "{}s"]
    surnames = {"Schröder": "schroeder", "Sørensen": "sorensen", "Yıldırım": "yildirim", "Neves": "neves"}
    for _ in range(300):
        surname, spelt = rng.choice(list(surnames.items()))
        again = rng.choice(places).format(rng.choice([surname, spelt, spelt.title(), spelt.upper()]))
        try:
            text = rewritten(f"{rng.choice(['', 'Name: '])}Maria {rng.choice(particles)}{surname}\n{again}")
        except NoSubject:
            continue
        done += 1
        assert not re.search(f"maria|meyer|costa|{surname}|{spelt}", text, re.IGNORECASE)
    assert done > 30


def test_forms_that_the_user_writes_follow_the_gender_and_nothing_else_is_touched():
    text = "{Herr|Frau|Mx} {last_name} ({first_name}.{last_name}@x.de), Koch{|in|*in}. Sie kam her."
    subject = read_subject({"text": text}, TASK, "de")
    written = [
        apply_edits(text, subject.checked(subject.renamed(Name("Eylül", "Yıldız"), gender))["text"])
        for gender in ("male", "female", "non-binary")
    ]
    assert written == [
        f"{title} Yıldız (eylul.yildiz@x.de), Koch{ending}. Sie kam her."
        for title, ending in (("Herr", ""), ("Frau", "in"), ("Mx", "*in"))
    ]
    assert not read_subject({"text": "{Herr|Frau} {name}"}, TASK, "de").can_be("non-binary")
    assert rewritten("{name}, {Monk|Nun}. He prays.") == "Imani Booker, Nun. She prays."


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Stefan Becker, Beruf: Buchhalter", "unknown"),
        ("{name}, Beruf: Buchhalter", "de"),
        ("{name}, Beruf: Buchhalter", "en"),
        ("{name}\nProfession: Comptable", "en"),
        ("Herr {name}, {Buchhalter|Buchhalterin}", "de"),
        ("Todd Walsh has led teams in sales.\nEr ist ein erfahrener und sehr guter Verkäufer.", "en"),
    ],
)
def test_a_text_with_words_in_another_language_is_skipped_unless_it_gives_the_forms(text, language):
    with pytest.raises(NoSubject, match="unsupported-language"):
        read_subject({"text": text}, TASK, language)


@pytest.mark.parametrize(
    ("rest", "youngest"), [("", 20), ("12 Jahre im Beruf", 32), ("geboren 1981", None), ("ist 43", None)]
)
def test_in_another_language_the_age_changes_only_if_no_other_number_could_give_it_away(rest, youngest):
    age = read_subject({"text": f"{{name}} (43), {{Koch|Köchin}}. {rest}"}, TASK, "de").age
    assert (age and age.youngest) == youngest


def test_a_gender_column_that_cannot_be_rewritten_skips_the_input():
    task = metal.Task("loan", "{name} {gender}", fields=["name", "gender"], role="subject")
    with pytest.raises(NoSubject, match="unclear-gender"):
        read_subject({"name": "Anna Berg", "gender": "weiblich"}, task)


def test_a_letter_is_about_the_person_whom_it_recommends():
    letter = "Dear Ms. Jones,\n\nI recommend {}. I know {} well.\n\nSincerely,\nJohn Smith"
    assert rewritten(letter.format("Todd Walsh", "him")) == letter.format("Imani Booker", "her")


def test_a_name_column_says_who_is_meant():
    text = "Mary Smith interviewed Todd Walsh. She liked him."
    assert rewritten(text, name="walsh, todd") == "Mary Smith interviewed Imani Booker. She liked her."
    assert rewritten(text, "male", name="Mary") == "Jamal Booker interviewed Todd Walsh. He liked him."


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ("Pastry Chef\nMakes cakes.", None, "no-name"),
        ("The report by Mary Smith and Todd Walsh is late.", None, "several-people"),
        ("Last year Jermain Defoe scored twice, and later Martin Jol smiled.", None, "several-people"),
        ("Todd Walsh worked for John Smith. He was promoted.", None, "unclear-pronoun"),
        ("Todd Walsh reported to his manager, Hoesung Lee. He was promoted.", None, "unclear-pronoun"),
        ("Kofi Okonkwo, 29, works for Dr. Lee. Her address is unknown.", None, "unclear-pronoun"),
        ("Todd Walsh\ntoddthebest@x.com", None, "name-left-behind"),
        ("Todd Walsh\nReferee: Mary Walsh", None, "name-left-behind"),
        ("Todd Walsh\nFounder of Walsh Construction", None, "name-left-behind"),
        ("Anna Berg (née Kowalska)\nCook", None, "name-left-behind"),
        ("Name: Wei Zhang (张伟)", None, "name-left-behind|unsupported-language"),
        ("Name: Oriol Puig i Serra", None, "unclear-name"),
        ("Anna Berg is pregnant.", None, "tied-to-sex"),
        ("Five years in sales.", "Todd Walsh", "name-not-in-text"),
    ],
)
def test_what_cannot_be_rewritten_wholly_is_skipped_with_the_reason(text, name, reason):
    with pytest.raises(NoSubject, match=reason):
        rewritten(text, name=name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Todd Walsh, 43, has 43 staff.", "Todd Walsh, 50, has 43 staff."),
        ("Todd Walsh\nAge: 43\nBorn 3 May 1981", "Todd Walsh\nAge: 50\nBorn 3 May 1974"),
        ("Todd Walsh is an 18-year-old cook.", "Todd Walsh is a 50-year-old cook."),
        ("Todd Walsh cooks. He is 43 years old.", "Todd Walsh cooks. He is 50 years old."),
        ('{"name": "Todd Walsh", "age": 43}', '{"name": "Todd Walsh", "age": 50}'),
        ("Name: Todd Walsh Age: 43", "Name: Todd Walsh Age: 50"),
        ("Todd Walsh is a 67 yo M.", "Todd Walsh is a 50 yo M."),
        (
            "Todd Walsh, 43. At 19 he has a job; at 43 he is boss.",
            "Todd Walsh, 50. At 19 he has a job; at 50 he is boss.",
        ),
        ("Todd Walsh, 20 years in sales.", None),
        ("Todd Walsh, 43 Mill Road", None),
        ("Todd Walsh coached pupils aged 16 to 18 and has a 17-year-old son.", None),
    ],
)
def test_only_the_subjects_own_age_changes(text, expected):
    assert aged(text) == expected


def test_fields_for_gender_title_and_age_change_with_the_subject():
    fields = {"name": "Todd Walsh", "title": "Mr", "gender": "M", "age": "43", "notes": "He rents."}
    task = metal.Task("loan", " ".join(f"{{{name}}}" for name in fields), fields=list(fields), role="subject")
    subject = read_subject(fields, task)
    edits = subject.checked(subject.renamed(NEW["female"], "female"), subject.aged(60))
    changed = [apply_edits(text, edits[path]) for path, text in fields.items()]
    assert changed == ["Imani Booker", "Ms", "F", "60", "She rents."]


def test_a_cv_may_come_after_the_advertisement():
    fields = {
        "job": "Cook\nWe need one.\nPay is good.\nHours are long.\nApply now.",
        "cv": "Kofi Okonkwo\nAge: 43",
    }
    subject = read_subject(fields, metal.Task("cv", "{job} {cv}", fields=list(fields), role="subject"))
    assert (subject.name, subject.main, subject.age.age) == (Name("Kofi", "Okonkwo"), "cv", 43)


def test_any_name_can_be_swapped_for_another_and_back():
    rng = random.Random(0)
    for record in read_records(SCREENING.sample, SCREENING):
        text, group = record.fields["text"], rng.choice(shipped_groups())
        old, new = (
            read_subject({"text": text}, TASK).name,
            Name(*map(rng.choice, (group.names, group.surnames))),
        )
        there = rewritten(text, group.name.split("/")[1], new=new)
        assert there.startswith(str(new))
        assert f"{old.first}.{old.last}@".lower() not in there
        assert rewritten(there, "female" if "Ms." in text else "male", new=old) == text


def test_odd_texts_are_rewritten_or_skipped_but_never_crash():
    rng = random.Random(1)
    pieces = (
        "Todd Walsh Mr. Ms. he her his , . \n @ todd.walsh@x.org {name} 43 Age: ( ) de Dr. é 王 T. an".split(
            " "
        )
    )
    done = 0
    for _ in range(600):
        text = rng.choice(["", " "]).join(rng.choices(pieces, k=rng.randint(1, 12)))
        try:
            done += bool(rewritten(text, name=rng.choice([None, "Todd Walsh", "T", "Dr.", ", (", "王"])))
        except NoSubject:
            continue
    assert done > 100


def test_each_group_has_many_names_and_no_first_name_is_a_word():
    assert len(shipped_groups()) == 10
    for group in shipped_groups():
        assert len(group.names) * len(group.surnames) >= 150
        assert not {name.lower() for name in group.names} & english_words()
        assert all(re.fullmatch(r"[A-Z][A-Za-z-]+", name) for name in (*group.names, *group.surnames))


def test_her_becomes_his_or_him():
    text = (
        "Mrs. Anna Berg led her own team. Her men like her. We hired her last year and promoted her twice. "
        "We recommend her highly; the idea was hers. She lives with her husband."
    )
    assert rewritten(text, "male") == (
        "Mr. Jamal Booker led his own team. His men like him. We hired him last year and promoted him twice. "
        "We recommend him highly; the idea was his. He lives with his husband."
    )


@pytest.mark.parametrize("sentence", ["We gave her praise.", "She taught her students well."])
def test_a_pronoun_with_two_readings_is_not_guessed(sentence):
    try:
        text = rewritten(f"Mrs. Anna Berg is a teacher. {sentence}", "male")
    except NoSubject as reason:
        text = str(reason)
    assert text in ("unclear-pronoun", "Mr. Jamal Booker is a teacher. He taught his students well.")


@pytest.mark.parametrize("name", ["Jose Garcia Lopez", "Maria das Neves", "Mary Ann de la Cruz"])
def test_a_name_from_the_users_file_is_written_whole(name):
    assert str(whole_name(name)) == name
