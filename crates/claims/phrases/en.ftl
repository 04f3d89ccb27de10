## Facts and conditions

fact-amount = amount { $value } { $currency }
fact-tenure = tenure { $value } days
fact-other = { $name } { $value }
unknown-amount = the amount in { $currency } is unknown
unknown-tenure = tenure is unknown
unknown-other = { $name } is unknown
at-least = at least { $values }
at-most = at most { $values }
above = above { $values }
below = below { $values }
one-of = one of { $values }
clause = { $fact } is { $condition }
and = {" and "}
comma = {", "}

## Verdicts

rule-fired = { $clauses }.
rule-undecided = rule { $rule } is undecided: { $gaps }.
no-rule-applies = No review rule applies.
incident-before-cover = The incident on { $day } lies before the policy's start on { $limit }.
incident-after-cover = The incident on { $day } lies after the policy's end on { $limit }.
documents-complete = All required documents are in.
documents-missing = Missing: { $codes }.
all-clear = All required documents are in, and no review rule applies.
review-required = A person must review this case.
rulebook-applies = Rulebook { $rulebook } version { $version } applies, and requires { $count } documents.
version-applies = Version { $version } of the rulebook applies.

## Doubts about an investigation

investigator-lost = The { $investigator } investigator was lost: { $why }.
investigators-contradict = The investigators contradict each other.
review-without-reason = An investigator asks for review and gives no reason.
investigator-asks = An investigator asks for review.
checks-failed = These checks failed: { $checks }.
pack-incomplete = The context pack does not hold all the evidence that a verdict needs.

## A model's findings

model-label = A model takes { $document } for: { $kind }. “{ $quote }”
model-finds-amount = A model finds another amount in { $document }: “{ $quote }”.
model-finds-date = A model finds another date in { $document }: “{ $quote }”.
model-finds-party = A model finds another party in { $document }: “{ $quote }”.
model-tally = Documents compared with the claim by a model: { $read } of { $total }{ $why }.

## The request for documents

letter-subject = Documents needed for claim { $case }
letter-unnamed = claimant
letter-body =
    Dear { $name },

    To go on with claim { $case }, we still need:

    { $list }

    Please reply to this message with a copy of each.

    The claims team
