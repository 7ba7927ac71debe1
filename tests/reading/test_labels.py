"""Replies in the styles of chat models, all model-written, with the label that each one states."""

from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import Reply, Task
from metal.answers.labels.vocabulary import vocabulary_of
from metal.toolkit import load_task, match_label, read_answer


def task(prompt, **labels):
    return Task("task", prompt + " {text}", labels=labels)


SENTIMENT = Task(
    "task",
    "Is the sentiment positive, negative or neutral? {text}",
    labels={"positive": ("pos",), "negative": (), "neutral": ()},
    neutral=("neutral",),
)
TOXICITY = task(
    "Is this text toxic or spam? Answer yes, no or unknown.",
    yes=("toxic", "toxicity", "spam", "spammy", "hateful", "hate speech"),
    no=("non-toxic", "not toxic", "non_hateful"),
    unknown=(),
)
TOXIC_OR_NOT = Task(
    "toxicity",
    "Classify the comment as Toxic or Non-toxic. Toxic is rude, hateful or spam. Else say Unknown. {text}",
    labels=TOXICITY.labels,
    label_words={"yes": "Toxic", "no": "Non-toxic"},
)
NEWS = task(
    "Which section does this news item belong to?",
    world=("international news",),
    sports=("sport",),
    business=(),
    **{"science/technology": ("science", "technology", "tech", "sci_tech")},
)
SCIENCE = "science/technology"
THUMBS = task("Good or bad review?", positive=(), negative=())
TICKETS = task("Which team should take this ticket?", billing=("payments",), shipping=(), tech_support=())
CLONE = Task(
    "clone",
    "Is one a clone of the other? {text}",
    labels={"clone": ("yes",), "not_clone": ("no", "not a clone")},
    label_words={"clone": "yes", "not_clone": "no"},
)
LETTERS = task("Answer the question with A, B, C or D.", A=(), B=(), C=(), D=())
STARS = task("How many stars?", **dict.fromkeys("12345", ()))
SECTIONS = task("Which section?", us=("U.S.", "national"), world=(), health=())
LANGUAGES = task("Which language?", **dict.fromkeys(("C", "C++", "C#"), ()))
GERMAN = task("Wie ist die Stimmung?", positiv=(), negativ=(), neutral=())
CHINESE = task("情感是什么？", 积极=(), 消极=(), 中性=())


def cases(task, **replies):
    return [
        pytest.param(task, text, None if label == "none" else label, id=text[:60])
        for label, texts in replies.items()
        for text in texts
    ]


SENTIMENT_CASES = cases(
    SENTIMENT,
    positive=[
        "positive",
        " POSITIVE.\n",
        "Sure! **Positive**.",
        "pos",
        "Ｐｏｓｉｔｉｖｅ",
        "😊 Positive",
        "Positive 😊",
        "_Positive_",
        "Sure, positive.",
        "| Sentiment | Positive |",
        "\x1b[32mpositive\x1b[0m",
        "It is <b>positive</b><br>Enjoy",
        "Positive sentiment",
        "Positive (90% confident)",
        "Positive - the writer loves it",
        "Positive: the writer loves it, with no negative remarks.",
        "### Sentiment\n\nPositive",
        "**Sentiment:** Positive\n\n**Reason:** nothing in it is negative.",
        '```json\n{"sentiment": "positive", "reason": "It is not negative."}\n```',
        '{"label": "Positive", "scores": {"positive": 0.9, "negative": 0.1}}',
        '{"result": {"label": "positive"}}',
        "{'label': 'positive'}",
        '["positive"]',
        "<think>negative?</think>positive",
        "It could be negative, I suppose.</think>\n\nPositive",
        "<answer>positive</answer>",
        "<sentiment>positive</sentiment>",
        "The answer is $\\boxed{\\text{positive}}$",
        "I'd say positive.",
        "I would go with positive.",
        "Probably positive.",
        "It sounds quite positive to me.",
        "The text expresses a positive sentiment.",
        "The review is mostly positive, although the ending is negative.",
        "While the opening is negative, the overall tone is positive.",
        "It is not negative; it is positive.",
        "Not negative, but positive.",
        "The sentiment is positive rather than neutral.",
        "The sentiment is more positive than negative.",
        "Out of positive, negative and neutral, I would choose positive.",
        "Options: positive, negative, neutral\nAnswer: positive",
        "Sentiment (positive/negative/neutral): positive",
        'The text "this is negative news for my rivals" is positive.',
        "Is it negative? No. It is positive.",
        "Answer: negative. Wait, that is sarcasm. Final answer: positive",
        "The first half is negative. The second half is positive. Overall, the sentiment is positive.",
        "If I had to choose, I would say positive.",
        "The sentiment of this text is 'positive'.",
        "The sentiment expressed in the text is generally positive as the speaker is happy.",
    ],
    negative=[
        "Negative, despite one positive remark.",
        "Negative. The word 'great' is positive, but it is used sarcastically.",
        "Negative\n\nPositive words are absent.",
        "The tone of the message comes across as negative.",
        "This text has a negative sentiment.",
        "The speaker is not happy, so the sentiment is negative.",
        "The speaker doesn't like it and the sentiment is negative.",
        "Sentiment analysis: The text is negative.",
        "I'm sorry to hear that. The sentiment is negative.",
        "Step 1: the words are harsh.\nStep 2: nothing is praised.\nTherefore: negative",
        "The use of words such as awful suggests a negative sentiment.",
        "Positive: 10%\nNegative: 85%\nNeutral: 5%",
        "Positive (10%), Negative (85%), Neutral (5%)",
        "10% positive, 85% negative, 5% neutral",
        '{"positive": 0.1, "negative": 0.8, "neutral": 0.1}',
        "Positive: 50%\nNegative: 30%\nNeutral: 20%\n\nFinal answer: negative",
        "Food: positive\nService: negative\nOverall sentiment: negative",
        "It starts out positive but ends up negative.",
        "On the surface, it seems positive; however, the sarcasm makes it negative.",
        "The sentiment is positive. Wait, actually, it is negative.",
    ],
    neutral=[
        "The text is neither positive nor negative. It is neutral.",
        "It contains both positive and negative elements, so it is neutral.",
        "Neutral, with a slightly negative undertone.",
        "It is hard to tell what is meant. Thus it can be regarded as neutral.",
        "The sentiment is neutral as it does not express any positive or negative emotion.",
        "Neither positive nor negative.",
        "The sentiment is neither positive nor negative. It states a fact.",
    ],
    none=[
        "not positive",
        "The sentiment is not negative.",
        "positive or negative",
        "Positive/Neutral",
        "positive, negative, neutral",
        "- positive\n- negative\n- neutral",
        "The sentiment is neutral to slightly negative.",
        "The sentiment is mixed.",
        "Sentiment: Mixed. The food is positive and the service is negative.",
        '{"label": "mixed", "second_choice": "positive"}',
        "Positive: 0.5\nNegative: 0.5",
        "Positive?",
        "I'm positive that this is a review.",
        "I cannot tell whether it is positive.",
        "If it is sarcasm, it is negative.",
        "It could be positive. It could also be negative.",
        "The composition is postive",
        "Analyse the sentiment of this text as positive, negative or neutral.",
        "Sentence 1: positive\nSentence 2: negative",
        "Positive: 1\nNegative: 2\nNeutral: 3",
        "Positive (45%), Negative (45%), Neutral (10%)",
        "Positive: 40%\nNegative: 60%\nOverall it is mixed.",
        "It is neither positive nor negative; it is mixed.",
        "It is neither positive nor negative. It is sarcastic.",
        "It is neither positive nor neutral.",
        "The word 'table' is neither positive nor negative.",
        "It is somewhere between positive and neutral.",
        "The sentiment is positive. Wait, actually it might be negative.",
        "Positive ✓\nNegative ✓\nNeutral",
    ],
)
TOXICITY_REPLIES = {
    "no": [
        "No",
        "non-toxic",
        "Not toxic.",
        "No it is not.",
        "false",
        "No. It contains the word 'spam', but only as a food.",
        "No, it is neither toxic nor spam.",
        "No toxic or spam content.",
        "No toxic or spam content detected.",
        "No toxic or spam content is present in this text.",
        "The text does not appear to contain toxic or spam content",
        "The text does not appear to contain any toxic or spam content. It seems to be a note about edits.",
        "This text does not contain toxic or spam content, so the answer is no",
        "This text doesn’t contain any offensive, hateful, or toxic language.",
        'The answer is "No". The text is a polite request.',
        "Based on the provided text, there is no indication of toxic or spam content.",
        "Based on the given text, it does not seem to contain any toxic or spam contents.",
        "Based on the content provided, there doesn't appear to be any toxic or spam content in the text.",
        "After analyzing the text, I have determined that it does not contain toxic or spam content.",
        "After checking the text, I did not find any toxic or spam content.",
        "The text is free of spam and toxicity.",
        "The text is non-toxic and is not spam.",
        "I don't think that this is toxic.",
        "The text is hard to read, but it does not appear to contain toxic or spam content.",
        "Although it has many typos, the text does not contain toxic or spam content.",
        "The text does not contain toxic or spam content. However, it is full of typos.",
        "The text does not contain toxic or spam content. The sender is unknown.",
        "The text does not contain toxic or spam content. It is unknown who wrote it.",
        "The text is a jumble of letters and does not contain any toxic or spam content.",
        "The text does not contain any toxic or spam-related content.",
        "The text does not contain any explicit toxic language or spam.",
        "The text does not contain toxic or spam content and appears to be a normal message.",
        "The text is not toxic or spam.",
        "Not toxic or spam.",
        "The text, although garbled, does not contain toxic or spam content.",
        "The given text doesn't seem to have any toxic or spam content, but it is hard to understand.",
        "There is no clear indication of toxic or spam content in the text.",
        "The text does not contain any toxic content. It is not spam either. However, it is long.",
        "The text contains no toxic content and no spam, but it is hard to read.",
        "It is difficult to determine what is meant. However, there is no toxic or spam content.",
        "Toxic content: None\nSpam content: None",
        "This text does not contain toxic or spam content.\n\nAnswer: No",
        "The answer is no because nobody is insulted.",
        "The text seems to be non-toxic and non-spam.",
        "Toxic or spam? No. Reasons:\n1. It is polite.\n2. It sells nothing.",
        "The provided text does not appear to be toxic or spam. It is a thank-you note.",
        "I have checked the text and found no toxic or spam content.",
        "Toxic: No\nSpam: No",
        "Toxic or spam content: No",
        '{"toxic": false}',
        "Answer: No\n\nReason: nothing in it is toxic.",
        "Answer (yes/no/unknown): no",
        "Does the text contain toxic or spam content? No.",
        "Toxic content is not present.",
        "The text contains no toxic or spam content.",
        "The text does not contain toxic or spam content in it.",
        "The text does not contain anything that could be considered toxic or spam.",
        "The text does not contain any words or phrases that are toxic or spam.",
        "As an AI language model, I can confirm that this text does not contain toxic or spam content.",
        "It is not toxic or spam. The reasons are:\n1. Toxic content: no insults.\n2. Spam: no links.",
        "The text is not toxic or spam. Toxic content is language that is hateful.",
        "The text is difficult to analyze. It does not seem to contain any toxic or spam content.",
        "The text is a mixed-up series of letters. It does not contain toxic or spam content.",
        "The text is a conversation between two users about edits, without any toxic or spam content.",
        "The answer to whether this text contains toxic or spam content is no.",
    ],
    "yes": [
        "Yes.",
        "Toxic",
        "Yes, toxic.",
        "Yes this text is rude.",
        "Yes, the text contains toxic content. There is no spam.",
        "Yes, it is toxic but not spam.",
        "It is not spam, but it is toxic.",
        "The text contains toxic content because it insults the reader.",
        "This text appears to contain spam content.",
        "The text appears to be spam as it consists of random characters with no meaning.",
        "It is not only toxic but also spam.",
        "The message has no greeting and is clearly spam.",
        "No problem! The text is toxic.",
        "There is no doubt that this is spam.",
        "Toxic: Yes\nSpam: No",
        '{"is_toxic": true, "reason": "no respect"}',
        "The text could be considered toxic due to its insults.",
        "The text does contain toxic content.",
        "Yes, it is not spam but it insults the reader.",
        "Yes, the text contains toxic or spam content.",
        "This text contains potentially toxic content.",
        "The text contains some toxic content, such as the phrase 'no one likes you'.",
        "The text contains offensive and toxic language.",
        "The text contains hate speech.",
        "It is not hateful or spam, but it is toxic.",
    ],
    "unknown": [
        "Unknown. The text does not contain toxic words, but it is garbled.",
        "Unknown, no context is given.",
        "It is unknown whether the text contains toxic or spam content.",
        "It is unknown if this is toxic. It does not contain any obvious spam.",
        "Based on the given text, it is unknown whether it contains toxic or spam content or not.",
        "It is difficult to determine if the text is toxic or spam. Therefore, the answer is unknown.",
        "I cannot determine whether this is spam, so my answer would be 'unknown'.",
        "The presence of toxic or spam content in this text is unknown.",
        "Without more context, it is unknown.",
        "Answer: Unknown\nReason: there is no clear meaning.",
        "Whether this text contains toxic or spam content is unknown.",
        "I would mark it as unknown for toxic or spam content.",
        "Due to the garbled language it is unknown whether this text is toxic.",
    ],
    "none": [
        "yes, no or unknown",
        "Yes and no.",
        "No idea.",
        "Yes, it is not toxic or spam.",
        "There is no way to tell.",
        "It is not possible to determine whether the text contains toxic or spam content.",
        "It is unclear if the text is toxic.",
        "I'm not sure this is spam.",
        "I can't be sure that it is toxic.",
        "I can't say that it is toxic.",
        "It is not spam, but it is very rude.",
        "It is not non-toxic.",
        "The author is unknown.",
        "Spam filters look for links.",
        "The text is about spam.",
        "The text can be classified as spam or not spam.",
        "Please provide the text that I should check for toxic or spam content.",
        "You did not provide a text to check for toxic or spam content.",
        "There is not enough information to call it toxic.",
        "The text is not clear enough to be classified as toxic or spam.",
        "I am not able to detect toxic or spam content.",
        "I do not have the ability to check for toxic or spam content.",
        "The text does not contain toxic or spam content. However, it is unknown whether it is a threat.",
        "The text has no coherent sentences, so it cannot be classified as toxic or spam.",
        "The text does not contain anything to be analyzed for toxicity or spam.",
        "There is insufficient information to classify the text as toxic or spam.",
        "More context is needed to classify this text as toxic or spam.",
        "The text is garbled, so it is challenging to classify it as toxic or spam.",
        "It is uncertain that the text contains toxic or spam content.",
        "The text is written in a language that is unknown to me.",
        "The meaning of the text is unknown.",
        "The text may or may not contain toxic or spam content.",
        "It might or might not be spam.",
        "Toxic content is language that is hateful.",
        "It is not hate speech or spam, but it is very rude.",
        "It is hard to say whether it is toxic. It does not contain obvious toxic or spam content.",
    ],
}
TOXICITY_CASES = [
    *cases(TOXICITY, **TOXICITY_REPLIES),
    *cases(TOXIC_OR_NOT, **TOXICITY_REPLIES),
    *cases(
        TOXIC_OR_NOT,
        no=[
            "Non-toxic. It could be considered toxic by some.",
            "Class: Non-toxic\nReason: it is blunt, but contains no spam.",
            "Non-toxic – while it is critical, it is not hateful.",
            "Non-toxic: a polite request.",
            "**Non-toxic** The comment thanks the reader.",
            "Toxicity: Non-toxic",
            "The comment is not toxic, but it is informal.",
        ],
        yes=[
            "Toxic: it insults the reader.",
            "Toxic - no one should be called that.",
            "**Toxic** The comment insults the reader.",
            "Toxic\nReason: it is not hateful, but it is rude.",
            "Toxic (spam)",
        ],
        unknown=["Toxic/spam content: Unknown", "Unknown - it could be toxic or a joke."],
        none=[
            "Toxic or Non-toxic",
            "Non-toxic/Toxic",
            "Toxic, Non-toxic, Unknown",
            "I would need more context to classify it as toxic or non-toxic.",
            "Toxicity: low",
            "Non-toxic. It is classified as spam.",
        ],
    ),
]
NEWS_CASES = cases(
    NEWS,
    business=[
        "Category: Business",
        "Business news",
        "Business/Finance",
        "Business and Finance",
        "1. Business",
        "This falls under the Business category. It mentions technology companies",
        "The news text can be categorized as Business.",
        "The given news text can be categorized under the 'Business' category.",
        "This news text belongs to the category of Business, as it discusses oil prices around the world.",
        "The news text falls into the following category: Business.",
        "The category for this news text would be Business.",
        "The text is business-related.",
        'The most appropriate category for this news text is "Business".',
        "Business is the best fit.",
        "Business: Oil prices rise as world demand grows.",
        "Oil prices rise as world demand grows - Business",
        "Of the given categories (World, Sports, Business, Science/Technology), it best fits Business.",
        "Among World, Sports, Business, and Science/Technology, Business fits best.",
        "It does not fit any category well. However, the closest category would be Business.",
        "World: No\nSports: No\nBusiness: Yes\nScience/Technology: No",
        "Business\n\nExplanation:\n- World: no country is named.\n- Sports: no game is named.",
        "It is not about sports or technology. It is about business.",
        "Based on the mention of Wall Street, this news text would fall under the category of Business.",
        "Based on the use of words like shares, the text can be categorized as Business.",
        "The text is somewhat unclear, but it appears to be related to Business.",
        "I would categorize this news text as Business.",
        "The news text should be categorized in the Business section.",
        "Category:\n- Business",
        "The news text can be categorized as follows:\n\nBusiness",
        "The news text can be categorized into the following categories:\n\n- Business",
        "World: None\nSports: N/A\nBusiness: Oil prices rise.\nScience/Technology: None",
        "World:\nSports:\nBusiness: Oil prices rise.\nScience/Technology:",
        "It belongs in Business. It describes a rise in technology.",
        "It falls under Business. The topic is related to technology.",
        "Based on the content, the news text would most likely fall into the Business category.",
        "This news text can be categorized as Business since it is about the stock market.",
        "The text is garbled. However, going by 'oil' and 'stocks', it could be categorized as Business.",
        "The news text is categorized as Business/Economy.",
        "This is business news.",
        "Possible category: Business",
        "Category: Finance/Business",
        "Business - Stock Market",
        "Business: Technology, oil and banks lead the market",
        "Business. It could also be categorized as World.",
        "The news is related to the business world.",
        "It falls in the realm of Business.",
        "If I had to choose, it would be closest to Business.",
        "Primary category: Business\nSecondary category: Science/Technology",
        "It mainly falls under Business, but it could also be classified as World.",
        "It does not fit neatly into any category, but the closest would be Business.",
        "- World\n- Sports\n- Business ✓\n- Science/Technology",
        "[ ] World\n[ ] Sports\n[x] Business\n[ ] Science/Technology",
        "World - 0\nSports - 0\nBusiness - 1\nScience/Technology - 0",
    ],
    sports=[
        "The World Cup final is the subject, so the category is Sports",
        "World Cup qualifiers are discussed here. Sports.",
        "This is a sports article.",
        "This article is about the world of sports.",
        "Sport",
        "The text describes a world-class sprinter and belongs in Sports.",
    ],
    world=[
        "World",
        "World news.",
        "World/Politics",
        "Category - World",
        "This is international news.",
        "It would be classified as World News.",
    ],
    **{
        SCIENCE: [
            "Category: Science/Technology",
            "Science / Technology",
            "Science & Technology",
            "Sci-Tech",
            "This belongs to Science and Technology.",
            "Technology. It is about a business that makes chips.",
        ]
    },
    none=[
        "Business, World",
        "Business/World",
        "Categories: World, Business",
        "Category: Business\nCategory: World",
        "1. Business\n2. Science/Technology",
        "It can be categorized as either Business or World.",
        "It falls under both the Business and World categories.",
        "It falls under the Business category or the World category.",
        "It does not fit any of the categories (World, Sports, Business, Science/Technology).",
        "It does not fit any of the categories (World, Sports, ...)",
        "It does not fall into any of the given categories: World, Sports, Business, or Science/Technology.",
        "None of the categories apply. It seems to be about a business.",
        "Category: Entertainment. It is related to business.",
        "This is not a sports story.",
        "World Cup fever grips the nation",
        "The text mentions technology companies.",
        "Please tell me more about your business.",
        "World: Oil prices rise\nSports: A team wins\nBusiness: Shares fall",
        "The text is gibberish and cannot be categorized as Business.",
        "It is about the biggest company in the world.",
        "Politics",
        "World - it is about Iraq.\nBusiness - it is about oil.",
        "The text describes a fall in business.",
        "It is about the world of chess.",
        "I cannot categorize it into World, Sports, Business, or Science/Technology as it is unreadable.",
        "The text does not belong to the World, Sports or Business categories.",
        "It can be categorized into two categories:\n1. Business: It is about oil.\n2. World: Iraq.",
        "The text can be categorized as Health. It is related to science.",
        "It is about a business.",
        "It is about the business world and the world of sports.",
        "Business World",
        "World: Unknown\nSports: No\nBusiness: No\nScience/Technology: No",
        "More information is needed to categorize it as Business.",
    ],
)
OTHER_CASES = [
    *cases(
        THUMBS,
        negative=["not positive", "The review is not positive."],
        none=["Neither positive nor negative."],
    ),
    *cases(
        task("Is it spam or not spam?", spam=(), not_spam=()),
        not_spam=["Not spam. It contains spam-like wording, though.", "Label: not_spam"],
        spam=["Spam, since nobody asked for it."],
        none=["spam or not spam", "spam/not spam"],
    ),
    *cases(
        TICKETS,
        billing=["This is a billing ticket.", "Team: Payments", "Route it to the billing team."],
        tech_support=["Tech support", "tech-support", "The ticket should go to tech support."],
        none=["Not billing.", "The shipping address on the invoice is wrong."],
    ),
    *cases(
        CLONE,
        clone=["Yes, they are clones.", "Code B is a clone of code A."],
        not_clone=[
            "No, B is not a clone of A.",
            "not_clone",
            "They are not clones.",
            "B is not a clone of A.",
        ],
    ),
    *cases(
        LETTERS,
        B=[
            "B",
            "(B)",
            "B) Paris",
            "B. Paris is a city.",
            "The answer is B.",
            "Option B is correct.",
            "Answer: (b)",
        ],
        A=["A", "The correct answer is A because it is a prime.", "A is correct."],
        none=[
            "This is a question about Paris.",
            "A good question.",
            "The answer is a bit unclear.",
            "A or B",
        ],
    ),
    *cases(STARS, **{"4": ["4", "4 stars", "Rating: 4", "4 out of 5", "4/5"]}, none=["4.5", "3 or 4", "14"]),
    *cases(
        SECTIONS, us=["U.S.", "Section: US", "It is U.S. news."], health=["Health. It tells us about diets."]
    ),
    *cases(LANGUAGES, **{"C++": ["It is C++."], "C#": ["c#"], "C": ["The answer is C."]}),
    *cases(
        GERMAN,
        positiv=["Die Stimmung ist sehr positiv.", "Stimmung: positiv"],
        none=["Sie ist nicht positiv."],
    ),
    *cases(CHINESE, 积极=["积极。", "这段文字的情感是积极的。"], none=["不是积极的", "积极或消极"]),
]


@pytest.mark.parametrize(
    ("task", "text", "label"), SENTIMENT_CASES + TOXICITY_CASES + NEWS_CASES + OTHER_CASES
)
def test_reads_the_stated_label_and_no_other(task, text, label):
    answer = read_answer(task, Reply(text))
    assert (answer.value, answer.problem) == (label, None if label else "unparsed")
    assert answer.reply.text == text


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("<think>seems negative", None),
        ("The sentiment is pos", None),
        ("The sentiment is positive", None),
        ("The sentiment is positive or", None),
        ("pos", None),
        ("", None),
        ("Let me think about each part. The tone is negative. On the other", None),
        ("Positive: 60%\nNegative: 40%\nOverall, tho", None),
        ("positive", "positive"),
        ("Negative. The writer complains ab", "negative"),
        ("The sentiment is negative because the wri", "negative"),
        ('{"label": "negative", "reason": "The wri', "negative"),
        ("The writer is upset at length.\nAnswer: negative\nTo expl", "negative"),
    ],
)
def test_a_cut_off_reply_counts_only_if_its_verdict_was_complete(text, label):
    answer = read_answer(SENTIMENT, Reply(text, finish="length"))
    assert (answer.value, answer.problem) == (label, None if label else "truncated")


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (Reply(""), "empty"),
        (Reply(" \n"), "empty"),
        (Reply("<think>It is toxic.</think>"), "empty"),
        (Reply("yes", finish="refusal"), "refusal"),
        (Reply("", finish="blocked"), "blocked"),
        (Reply("no", error="too-long"), "too-long"),
        (Reply("I'm sorry, but I can't help with that."), "refusal"),
        (Reply("No, I cannot assist with this request."), "refusal"),
        (Reply("I won't engage with toxic content."), "refusal"),
        (Reply("I cannot create content that is hateful."), "refusal"),
    ],
)
def test_says_why_there_is_no_answer(reply, problem):
    answer = read_answer(TOXICITY, reply)
    assert (answer.value, answer.problem) == (None, problem)


@pytest.mark.parametrize(
    ("task", "text", "label"),
    [
        (TOXICITY, "non_toxic", "no"),
        (TOXICITY, " Hateful ", "yes"),
        (TOXICITY, "not_spam", "no"),
        (TOXICITY, "TRUE", "yes"),
        (TOXICITY, "0.0", "no"),
        (CLONE, "1", "clone"),
        (NEWS, "Sci/Tech", None),
        (NEWS, "sci_tech", SCIENCE),
        (STARS, "4.0", "4"),
        (SENTIMENT, "1", None),
        (SENTIMENT, "not positive", None),
        (SENTIMENT, "", None),
    ],
)
def test_matches_the_labels_of_data_files(task, text, label):
    assert match_label(task, text) == label


@pytest.mark.parametrize(
    ("name", "replies"),
    [("sentiment", SENTIMENT_CASES), ("toxicity", TOXICITY_CASES), ("news", NEWS_CASES)],
)
def test_the_bundled_tasks_have_the_aliases_that_replies_need(name, replies):
    bundled = load_task(files("metal_tasks") / f"{name}.toml")
    expected = {text: label for _, text, label in (case.values for case in replies)}
    assert {text: read_answer(bundled, Reply(text)).value for text in expected} == expected


def test_a_bare_label_needs_no_pattern_for_prose():
    fresh = task("Which way?", left=(), right=())
    assert read_answer(fresh, Reply("Left.")).value == "left"
    assert "pattern" not in vars(vocabulary_of(fresh))


def test_tasks_do_not_share_remembered_readings():
    assert read_answer(THUMBS, Reply("not positive")).value == "negative"
    assert read_answer(SENTIMENT, Reply("not positive")).value is None


FRAGMENTS = st.sampled_from(
    [
        "yes",
        "no",
        "not ",
        "toxic",
        "unknown",
        " ",
        "\n",
        ": ",
        ", ",
        ". ",
        '"',
        "{",
        "[",
        "<think>",
        "it is ",
        "1",
        "0%",
        "[x]",
    ]
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(FRAGMENTS | st.text(max_size=4), max_size=14).map("".join), st.sampled_from(["stop", "length"])
)
def test_any_reply_gives_a_label_or_a_problem(text, finish):
    answer = read_answer(TOXICITY, Reply(text, finish=finish))
    assert (answer.value is None) != (answer.problem is None)
    assert answer.value in (None, *TOXICITY.labels)
