"""Finding runs by words and labels among millions.

Neither database can tell beforehand whether matches are plentiful near the cursor, or few and far away. So the nearest
rows are tried first, and only if they do not fill the page are all matches fetched from an index and sorted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import connection
from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from reconciler.argo.selectors import Term
from reconciler.models.label import Label
from reconciler.models.paging import Page, as_page, columns_in, onward, page_of
from reconciler.models.workflow import Workflow, WorkflowQuerySet

NEAREST_PAGES = 60
_SHORTEST_INDEXED = 3
_TABLE = Workflow._meta.db_table
# As the index has it.
_TEXT = f"lower({_TABLE}.namespace || '/' || {_TABLE}.name || ' ' || {_TABLE}.template || ' ' || {_TABLE}.message)"


@dataclass(frozen=True)
class Wanted:
    words: Sequence[str] = ()
    terms: Sequence[Term] = ()

    def among(self, rows: WorkflowQuerySet) -> WorkflowQuerySet:
        return rows.selected_by(self.terms).filter(*map(_mentions, self.words))

    def page(
        self, rows: WorkflowQuerySet, walked: WorkflowQuerySet, order: str, cursor: str, limit: int
    ) -> Page[Workflow]:
        """`walked` holds all of `rows`, and an index has it in this order."""
        matching, narrowing = self.among(rows).select_related("cluster"), self._narrowing()
        if not narrowing and walked is rows:
            return page_of(matching, order, cursor, limit)
        nearest = onward(walked, order, cursor).values("pk")[: NEAREST_PAGES * limit]
        ids = _sorted_ids(matching.filter(pk__in=nearest), order, limit)
        if len(ids) <= limit:
            if not narrowing:
                return page_of(matching, order, cursor, limit)
            ids = _sorted_ids(onward(matching.filter(*narrowing), order, cursor), order, limit)
        return as_page(
            list(onward(rows.model.objects.filter(pk__in=ids).select_related("cluster"), order, "")), order, limit
        )

    def _narrowing(self) -> list[Q | RawSQL]:
        """Conditions that every match meets, and that an index answers."""
        found: list[Q | RawSQL] = [_indexed(word) for word in self.words if len(word) >= _SHORTEST_INDEXED]
        for term in (each for each in self.terms if not each.is_negated):
            labels = Label.objects.filter(key=term.key, **({"value__in": term.values} if term.values else {}))
            found.append(Q(label_set__in=labels.values("label_set")))
        return found


def _sorted_ids(rows: QuerySet[Workflow], order: str, limit: int) -> list[int]:
    """By an expression, so that the database cannot choose to walk the whole table in order."""
    keys = [Coalesce(column, column) for column in columns_in(order)]
    ordered = rows.order_by(*(key.desc() if order.startswith("-") else key for key in keys))
    return list(ordered.values_list("pk", flat=True)[: limit + 1])


def _mentions(word: str) -> Q:
    found = Q(name__contains=word.lower()) | Q(template__contains=word.lower()) | Q(namespace__contains=word.lower())
    found |= Q(message__icontains=word) | Q(uid=word)
    namespace, slash, name = word.lower().partition("/")
    return found | Q(namespace=namespace, name__startswith=name) if slash else found


def _indexed(word: str) -> RawSQL:
    if connection.vendor == "postgresql":
        pattern = f"%{connection.ops.prep_for_like_query(word)}%"
        return RawSQL(f"({_TEXT} LIKE lower(%s) OR {_TABLE}.uid = %s)", [pattern, word], BooleanField())
    trigrams = (word[start : start + 3].replace('"', '""') for start in range(len(word) - 2))
    candidates = f"SELECT rowid FROM reconciler_text(%s) UNION ALL SELECT id FROM {_TABLE} WHERE uid = %s"
    return RawSQL(f"{_TABLE}.id IN ({candidates})", [" ".join(f'"{each}"' for each in trigrams), word], BooleanField())
