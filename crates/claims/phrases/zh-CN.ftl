## Facts and conditions

fact-amount = 金额 { $value } { $currency }
fact-tenure = 投保时长 { $value } 天
fact-other = { $name } 为 { $value }
unknown-amount = 以 { $currency } 计的金额未知
unknown-tenure = 投保时长未知
unknown-other = { $name } 未知
at-least = 不低于 { $values }
at-most = 不超过 { $values }
above = 高于 { $values }
below = 低于 { $values }
one-of = 属于 { $values }
clause = { $fact }，{ $condition }
and = ；且
comma = 、

## Verdicts

rule-fired = { $clauses }。
rule-undecided = 规则 { $rule } 无法判定：{ $gaps }。
no-rule-applies = 未触发任何复核规则。
incident-before-cover = 出险日期 { $day } 早于保单生效日 { $limit }。
incident-after-cover = 出险日期 { $day } 晚于保单终止日 { $limit }。
documents-complete = 所需材料均已收到。
documents-missing = 缺少材料：{ $codes }。
all-clear = 所需材料均已收到，且未触发任何复核规则。
review-required = 本案须经人工复核。
rulebook-applies = 适用规则手册 { $rulebook } 的 { $version } 版，需提供 { $count } 份材料。
version-applies = 适用规则手册的 { $version } 版。

## Doubts about an investigation

investigator-lost = 调查员 { $investigator } 未给出可用的结果（{ $code }）。
investigators-contradict = 各调查员的结论相互矛盾。
review-without-reason = 有调查员要求复核，但未说明理由。
investigator-asks = 有调查员要求复核。
checks-failed = 以下校验未通过：{ $checks }。
pack-incomplete = 上下文包未包含得出结论所需的全部证据。

## A model's findings

model-label = 模型认为 { $document } 是：{ $kind }。“{ $quote }”
model-finds-amount = 模型在 { $document } 中发现不同的金额：“{ $quote }”。
model-finds-date = 模型在 { $document } 中发现不同的日期：“{ $quote }”。
model-finds-party = 模型在 { $document } 中发现不同的当事人：“{ $quote }”。
model-tally = 经模型与案件比对的材料：{ $total } 份中的 { $read } 份{ $why }。

## The request for documents

letter-subject = 理赔案件 { $case } 需补充材料
letter-unnamed = 客户
letter-body =
    尊敬的{ $name }：

    为继续处理理赔案件 { $case }，我们还需要以下材料：

    { $list }

    请回复本邮件，并附上各项材料的副本。

    理赔部
