"""Groups visitors' questions by meaning."""

from collections.abc import Sequence

from deskbell.records.knowledge import Unanswered

SAME_TOPIC = 0.88  # cosine of two questions
SIMILAR = 0.84
MOST_GROUPED = 1000  # the work grows with the square of this


def grouped(questions: Sequence[Unanswered]) -> list[list[Unanswered]]:
    """Group each question with the most similar one that is asked more often, if they are on the same topic.

    The groups that were asked most come first.
    """
    from deskbell.knowledge.meaning.similarity import Matrix  # numpy is slow to import

    model = next((each.model for each in questions if each.vector), "")
    comparable = [each for each in questions if each.vector and each.model == model][:MOST_GROUPED]
    leaders: dict[int, list[Unanswered]] = {}
    if comparable:
        matrix = Matrix([each.vector for each in comparable])
        for row, question in enumerate(comparable):
            cosines, rows = matrix.cosines(question.vector), list(leaders)
            leader = rows[cosines[rows].argmax()] if rows else row
            leaders.setdefault(leader if cosines[leader] >= SAME_TOPIC else row, []).append(question)
    placed = {each.question for each in comparable}
    groups = [*leaders.values(), *([each] for each in questions if each.question not in placed)]
    return sorted(groups, key=lambda group: (-sum(q.times for q in group), -max(q.last_at for q in group)))


def nearest(questions: Sequence[Unanswered], model: str, vector: bytes) -> list[Unanswered]:
    """List the questions that are similar to this vector, the most similar first."""
    from deskbell.knowledge.meaning.similarity import Matrix

    if not (comparable := [each for each in questions if each.model == model]):
        return []
    cosines = Matrix([each.vector for each in comparable]).cosines(vector)
    return [comparable[row] for row in (-cosines).argsort() if cosines[row] >= SIMILAR]
