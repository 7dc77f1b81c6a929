"""Finding runs by words, by labels or by being live, among millions.

Neither database can tell beforehand whether matches are plentiful near the cursor, or few and far away. So each step
below is cheap, and the next is taken only if it leaves the page short: all of an index's candidates if they are few,
the rows nearest the cursor, the best of the candidates, and at last all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from reconciler.db.paging import Page, as_page, columns_in, onward, page_of
from reconciler.models.label import Label
from reconciler.models.workflow import Workflow, WorkflowQuerySet
from reconciler.utils import Term

NEAREST_PAGES = 20
_CANDIDATE_PAGES = 2
_SHORTEST_INDEXED = 3
_TABLE = Workflow._meta.db_table
# As the index has it.
_TEXT = f"lower({_TABLE}.namespace || '/' || {_TABLE}.name || ' ' || {_TABLE}.template || ' ' || {_TABLE}.message)"


@dataclass(frozen=True)
class Wanted:
    words: Sequence[str] = ()
    terms: Sequence[Term] = ()
    only_live: bool = False

    def among(self, rows: WorkflowQuerySet) -> WorkflowQuerySet:
        mentions = (_mentions(word) | Q(pk__in=self._explained_with[word]) for word in self.words)
        return (rows.live() if self.only_live else rows).selected_by(self.terms).filter(*mentions)

    @cached_property
    def _explained_with(self) -> dict[str, list[int]]:
        """Return the runs whose sentence holds each word, where that changes too often to be indexed."""
        if not self.words:
            return {}
        changing = Workflow.objects.filter(phase__in=("Pending", "Running")).live().values_list("pk", "why")
        stuck = Workflow.objects.exclude(stuck_kind="").values_list("pk", "why")
        rows = changing.union(stuck, all=True)
        # What only some may read is not searched, or a search would tell it.
        texts = [(pk, (why.get("discreet") or why["text"]).casefold()) for pk, why in rows if why]
        return {word: [pk for pk, text in texts if word.casefold() in text] for word in self.words}

    def page(
        self, rows: WorkflowQuerySet, walked: WorkflowQuerySet, order: str, cursor: str, limit: int
    ) -> Page[Workflow]:
        """`walked` holds all of `rows`, and an index has it in this order."""
        enough = _CANDIDATE_PAGES * limit

        def first_of(ids: Any) -> list[Workflow]:
            within = onward(self.among(rows).filter(pk__in=ids), order, cursor)
            return list(_sorted(within, order).select_related("cluster")[: limit + 1]) if ids != [] else []

        def nearest() -> list[Workflow]:
            return first_of(onward(walked, order, cursor).values("pk")[: NEAREST_PAGES * limit])

        # The index of words has to read all that has a common one before it can say that they are many.
        if self.words and len(found := nearest()) > limit:
            return as_page(found, order, limit)
        if (few := self._few_candidates(enough)) is not None:
            return as_page(first_of(few), order, limit)
        narrowing = self._narrowing()
        if not self.words and (narrowing or walked is not rows) and len(found := nearest()) > limit:
            return as_page(found, order, limit)
        if not narrowing:
            return page_of(self.among(rows).select_related("cluster"), order, cursor, limit)
        candidates = Workflow.objects.filter(*narrowing)
        best = list(_sorted(onward(candidates, order, cursor), order).values_list("pk", flat=True)[:enough])
        if len(found := first_of(best)) <= limit and len(best) == enough:
            found = first_of(candidates.values("pk"))
        return as_page(found, order, limit)

    def _few_candidates(self, most: int) -> list[int] | None:
        for condition in self._narrowing(most + 1):
            if len(ids := list(Workflow.objects.filter(condition).values_list("pk", flat=True)[: most + 1])) <= most:
                return ids
        return None

    def _narrowing(self, most: int = -1) -> list[Q | RawSQL]:
        """Conditions that every match meets, and that an index answers. With `most`, that many matches will do."""
        found: list[Q | RawSQL] = [
            Q(_indexed(word, most)) | Q(pk__in=self._explained_with[word])
            for word in self.words
            if len(word) >= _SHORTEST_INDEXED
        ]
        for term in (term for term in self.terms if not term.is_negated):
            labels = Label.objects.filter(key=term.key, **({"value__in": term.values} if term.values else {}))
            found.append(Q(label_set__in=labels.values("label_set")))
        return [*found, Q(gone_at=None)] if self.only_live else found


def _sorted(rows: QuerySet[Workflow], order: str) -> QuerySet[Workflow]:
    """By an expression, so that the database cannot choose to walk the whole table in order."""
    keys = [Coalesce(column, column) for column in columns_in(order)]
    return rows.order_by(*(key.desc() if order.startswith("-") else key for key in keys))


def _mentions(word: str) -> Q:
    found = Q(name__contains=word.lower()) | Q(template__contains=word.lower()) | Q(namespace__contains=word.lower())
    found |= Q(message__icontains=word) | Q(keywords__contains=word.lower()) | Q(uid=word)
    namespace, slash, name = word.lower().partition("/")
    return found | Q(namespace=namespace, name__startswith=name) if slash else found


def _indexed(word: str, most: int) -> RawSQL:
    if connection.vendor == "postgresql":
        pattern = f"%{connection.ops.prep_for_like_query(word)}%"
        condition = f"({_TEXT} LIKE lower(%s) OR {_TABLE}.keywords LIKE lower(%s) OR {_TABLE}.uid = %s)"
        return RawSQL(condition, [pattern, pattern, word], BooleanField())
    trigrams = (word[start : start + 3].replace('"', '""') for start in range(len(word) - 2))
    candidates = f"SELECT rowid FROM reconciler_text(%s) UNION ALL SELECT id FROM {_TABLE} WHERE uid = %s LIMIT %s"
    return RawSQL(
        f"{_TABLE}.id IN ({candidates})", [" ".join(f'"{trigram}"' for trigram in trigrams), word, most], BooleanField()
    )
