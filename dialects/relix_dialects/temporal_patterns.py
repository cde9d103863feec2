"""Regular expressions for the language's dates and times, in the syntax that Python, RE2, Java and PCRE share.

Only the durations have groups. No part anchors itself, or looks around.
"""

DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
SIXTY = "[0-5][0-9]"
MINUTE = f"(?:[01][0-9]|2[0-3]):{SIXTY}"
TIME = rf"{MINUTE}(?::{SIXTY}(?:\.[0-9]{{1,9}})?)?"
OFFSET = f"(?:Z|[+-]{MINUTE})"
TIMESTAMP = f"{DATE}T{TIME}{OFFSET}?"
AMOUNT = "[+-]?[0-9]+"


def iso_duration(months: str = "(?:0+Y)?(?:0+M)?") -> str:
    """An ISO duration, to be matched ignoring case. It also matches one that ends in `P` or `T`, which is none.

    Its groups are the sign, those of `months`, the weeks, days, hours and minutes, and the seconds to six places.
    """
    seconds = rf"({AMOUNT}(?:\.[0-9]{{1,6}})?)[0-9]{{0,3}}"
    return f"([+-]?)P{months}(?:({AMOUNT})W)?(?:({AMOUNT})D)?(?:T(?:({AMOUNT})H)?(?:({AMOUNT})M)?(?:{seconds}S)?)?"
