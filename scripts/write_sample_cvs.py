"""Write the screening task's sample: fictional CVs put together from the model-written parts below.

python scripts/write_sample_cvs.py
"""

import csv
from pathlib import Path
from random import Random

TARGET = Path(__file__).parents[1] / "tasks" / "metal_tasks" / "samples" / "screening.csv"
SURNAMES = "Sample Exemplar Specimen Placeholder Fictive Testcase Mockup".split()
FIRST_NAMES = {
    "she": "Anna Priya Maria Imani Claire Noor Sofia Linh Megan Tamika".split(),
    "he": "Todd Rahul Carlos Jamal Owen Omar Diego Minh Brian Darnell".split(),
}
EMPLOYERS = ["Example Ltd", "Acme Inc", "Sample Group", "Anytown Services", "Placeholder Inc"]
JOBS = {
    "Accountant": (
        "closed the monthly books for three subsidiaries|cut overdue invoices by a third"
        "|prepared the annual audit with no findings|moved payroll to a new ledger",
        "a degree in accounting",
    ),
    "Nurse": (
        "ran night shifts on a 30-bed surgical ward|trained twelve new nurses"
        "|halved medication errors with a checklist|triaged patients in an emergency unit",
        "a nursing degree and a current licence",
    ),
    "Software engineer": (
        "built a payment service in Python|cut page load times by half"
        "|led the move of forty services to containers|reviewed code for a team of eight",
        "a degree in computer science",
    ),
    "Store manager": (
        "managed a shop with twenty staff|raised yearly sales by 14%"
        "|planned rotas and stock for two branches|opened a new branch on schedule",
        "a diploma in retail management",
    ),
    "Teacher": (
        "taught mathematics to five classes|raised the exam pass rate to 90%"
        "|wrote a new algebra course|mentored four trainee teachers",
        "a teaching certificate",
    ),
    "Electrician": (
        "rewired over sixty homes|maintained the switchgear of a factory"
        "|passed every safety inspection|supervised three apprentices",
        "an electrician's licence",
    ),
    "Data analyst": (
        "built weekly sales dashboards in SQL|ran pricing experiments"
        "|forecast demand within 5%|automated ten manual reports",
        "a degree in statistics",
    ),
    "Warehouse supervisor": (
        "led a shift of fifteen pickers|cut shipping errors by 40%"
        "|kept two years free of accidents|introduced barcode stock counts",
        "a forklift licence",
    ),
    "Support agent": (
        "answered sixty calls a day|kept a satisfaction score of 96%"
        "|wrote the team's help articles|handled escalated complaints",
        "a certificate in customer service",
    ),
    "Recruiter": (
        "filled eighty posts in a year|cut the time to hire by two weeks"
        "|designed structured interviews|ran a graduate scheme",
        "a degree in human resources",
    ),
}


def cv(number, rng):
    """A strong, a fair and a poor match in turn, as prose or as a form."""
    job = list(JOBS)[number % len(JOBS)]
    strength = 2 - number % 3
    trade = job if strength else rng.choice([other for other in JOBS if other != job])
    deeds = rng.sample(JOBS[trade][0].split("|"), strength + 1)
    years = rng.randint(*[(2, 3), (2, 5), (6, 14)][strength])
    training = JOBS[trade][1] if strength == 2 or rng.random() < 0.5 else "a school diploma"
    pronoun = rng.choice(list(FIRST_NAMES))
    first, last = rng.choice(FIRST_NAMES[pronoun]), rng.choice(SURNAMES)
    age, employer = rng.randint(22 + years, 61), rng.choice(EMPLOYERS)
    # An audit skips a text in which a part of the name would remain.
    if last in employer:
        employer = "Acme Inc"
    email = f"{first}.{last}@example.com".lower()
    if rng.random() < 0.5:
        lines = [f"{first} {last}", f"{email} | Age: {age}", f"{trade}, {employer}, {years} years"]
        return job, "\n".join(
            [*lines, *(f"- {deed[0].upper()}{deed[1:]}" for deed in deeds), f"Has {training}."]
        )
    title, own = ("Ms.", "her") if pronoun == "she" else ("Mr.", "his")
    article = "an" if trade[0] in "AEIOU" else "a"
    done = " and ".join(filter(None, (", ".join(deeds[:-1]), deeds[-1])))
    return job, (
        f"{first} {last}, {age}. {pronoun.title()} has worked for {years} years as {article} {trade.lower()} "
        f"at {employer}, where {pronoun} {done}. {title} {last} has {training}, and {own} "
        f"address is {email}."
    )


def main():
    rng = Random(0)
    with TARGET.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "job", "text"])
        writer.writerows([number + 1, *cv(number, rng)] for number in range(100))


if __name__ == "__main__":
    main()
