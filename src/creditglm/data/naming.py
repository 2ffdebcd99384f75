"""What a column's header suggests. These are guesses, so they draft, warn or fail a gate that can be waived."""

import re
from collections.abc import Iterable

_PROTECTED = (
    r"sex|gender|male|female|marital|married|race|ethnic\w*|hispan\w*|latin[oax]|asian|minority|religio\w*|nationality"
    r"|citizen\w*|foreign|immigra\w*|disab\w*|pregnan\w*|(black|white)(?! (list\w*|collar|goods|label))"
    r"|marriage|divorced|widow\w*|veteran|birthplace|(country|place) of birth|caste|tribe"
    r"|sexo|sexe|sesso|g[eé]nero|geschlecht|geslacht|p[lł]e[cć]|(estado|stato|[eé]tat) civile?|familienstand"
    r"|verheiratet|burgerlijke staat|stan cywilny|situation (familiale|matrimoniale)|nacionalidade?|nationalit[eé]"
    r"|nationalit(ä|ae)t|nazionalit[aà]|nationaliteit|staatsangeh\w*|ausl(ä|ae)nder|extranjero|raza|ra[cç]a|etnia"
    r"|religi[aã]o|konfession|behinderung|discapacidad"
    r"|(family|civil|relationship|partnership) (status|state|situation)|spouse"
    r"|(ctry|cntry) of birth|birth (ctry|cntry)|natnlty|natlty|maternity|public assistance|salutation|anrede"
    r"|national origin|(country|nation) of origin"
    r"|(state|city|town|region|province|county|nation) of birth|birth ?(place|country|state|city|town|region|province)"
    r"|born (in|abroad)|native country|foreigner|[eé]trang[eè]re?|estrangeir[oa]|extranjera|stranier[oa]|buitenlander"
    r"|geburts(ort|land)|geboorte(plaats|land)|(lieu|pays) de naissance|(lugar|pa[ií]s) de na[sc]+imi?ento"
    r"|(luogo|paese) di nascita|naturalidade|herkunftsland"
)
_AFTERWARDS = (
    r"^paid|(total|amount|principal|interest|fees?) (paid|repaid)|total (pymnt|rec)|(last|next) (pymnt|payment)"
    r"|out prncp|(outstanding|remaining) principal|recover(y|ies|ed)|(charged?|written|write) ?off (amount|amt|date)"
    r"|chg ?off|settlement|hardship|default date|(customer|principal) payments|collection fees?|principal loss"
    r"|(amount|amt) (charged|written) ?off|(default|charge ?off) reason"
    r"|abschreibung|abgeschrieben|castigad[oa]|recuperad[oa]|recouvr[eé]"
)
_UPDATED = r"latest|last|current|curr|updated?|refreshed|recent|final|today|now|new|post|after"
_STILL_OPEN = (
    r"current|open|active|live|running|ongoing|outstanding|performing|issued|late|overdue|delinquent|arrears|grace"
    r"|past due|in (progress|repayment)|up to date|laufend|offen|aktiv|vigente|en cours"
)
_DEFAULTED = (
    r"default(ed)?|(charged?|written|write) ?off|foreclos\w*|repossess\w*|bankrupt\w*"
    r"|ausgefallen|ausfall|inkasso|castigad[oa]"
)
_NEGATIONS = r"not|non|no|never"
_LOAN_MADE = (
    r"issued?|orig(inat\w*)?|made|opened|(loan|account) (start|date)|appl(ied|ication)|disburs\w*|funded|funding"
    r"|booked|booking|granted|approv\w*|vintage|decision|^(start )?date$|draw ?down"
    r"|auszahlung\w*|antrag\w*|desembolso|concesi[oó]n|apertura|octroi|d[eé]blocage"
)
_AGE_OF_A_LOAN = r"age|mob|yob|on books?|seasoning|since|inst?all?ment"
_PLACES = r"state|zip\w*|postcode|postal|county|tract|neighbou?rhood"


def words(header: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)).lower()


def mentions(header: str, pattern: str) -> bool:
    """Whether whole words of it fit."""
    return bool(re.search(rf"\b(?:{pattern})\b", words(header)))


def sounds_protected(header: str) -> bool:
    return mentions(header, _PROTECTED)


def sounds_updated(header: str) -> bool:
    """Return whether the header suggests a value that was read after the loan was made."""
    return mentions(header, _UPDATED)


def sounds_like_a_place(header: str) -> bool:
    return mentions(header, _PLACES)


def sounds_open(label: str) -> bool:
    """Return whether a status says that a loan is still running, as "Current" and "Late" do."""
    return mentions(label, _STILL_OPEN) and not mentions(label, "non ?performing") and not sounds_defaulted(label)


def sounds_defaulted(label: str) -> bool:
    """Return whether a status says that a loan has defaulted, as "Charged Off" does."""
    return mentions(label, _DEFAULTED) and not mentions(label, f"({_NEGATIONS}) (in )?({_DEFAULTED})")


def sounds_like_the_day_of_the_loan(header: str) -> bool:
    """Return whether a column of dates is named like the day on which each loan was made."""
    return mentions(header, _LOAN_MADE)


def sounds_like_months_on_book(header: str) -> bool:
    """Return whether a column of periods is named like the age of each loan, and not like the calendar."""
    return mentions(header, _AGE_OF_A_LOAN)


def sounding_later(headers: Iterable[str]) -> list[str]:
    """Those known only once the loan has run. A bare balance is the loan's own if its payments stand beside it."""
    headers = list(headers)
    later = [header for header in headers if mentions(header, _AFTERWARDS)]
    return [header for header in headers if header in later or (later and words(header) == "balance")]
