"""Markdown tables, the form in which every benchmark reports."""


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
