"""Words that say little about a request's subject, which a small library cannot tell us."""

# Grammar only. These are never indexed.
STOP_WORDS = frozenset(
    """
    a about above after again all also am an and any are aren as at be because been before being
    below between both but by can cannot could couldn d did didn do does doesn doing don down
    during each few for from further had hadn has hasn have haven having he her here hers him his
    how i if in into is isn it its itself just let ll m me more most my myself no nor not of off
    on once only or other our ours out over own please re s same shall she should shouldn so some
    such t than that the their them then there these they this those through to too under until
    up us ve very was wasn we were weren what whats when where which while who whom why will with
    won would wouldn you your yours yourself
    的 了 吗 呢 吧 啊 我 你 您 他 她 它 们 是 在 和 与 或 这 那 个 一 把 被 请 帮 就 都 也 很 么
    我们 你们 他们 这个 那个 这些 一个 一下 一些 什么 怎么 如何 为什 可以 是否 帮我 请你 请问 给我
    """.split()  # noqa: SIM905
)

# Everyday words. They count for less in a query, and alone they never force a selection.
EVERYDAY_WORDS = frozenset(
    """
    able actually add additional advice ago agree ahead almost along already alright always
    amazing another answer anyone anything anyway appreciate around ask assist assistance
    available away awesome back bad base become begin believe best better big bit bring bye call
    carry certain change check cheers clear close come common complete comprehensive consider
    continue cool correct create current day describe detail different difficult done early easy
    either else end enough especially even evening ever every everyone everything exactly example
    excellent explain fact far feel find fine finish first fix follow full fun general get give
    glad go going good goodbye got great guess half happen happy hard hear hello help hey hi high
    hold home hope hour however idea important include information instead interest issue keep
    kind know large last late later latest learn least leave less life like likely list little
    live long longer look lot love low made main make many matter may maybe mean might mind minute
    moment month morning move much must name near need never new next nice night nope nothing now
    number often oh ok okay old one open part particular people per perfect perhaps person place
    point possible prefer pretty probably problem proceed provide put question quick quite rather
    read ready real really reason recent recommend regard relate relevant right run said say
    second see seem set several short shorter show simple since small someone something sometimes
    soon sorry sound specific start still stop stuff suggest sure take talk tell thank thing think
    though thought three time today together tomorrow tonight top try turn two type understand use
    usually various wait want way week well went whether whole wish within without wonder word
    work world write wrong yeah year yep yes yesterday yet
    你好 您好 谢谢 好的 早上 上好 晚上 今天 明天 现在 需要 使用 进行 问题 应该 知道 告诉 继续 没有
    """.split()  # noqa: SIM905
)

# Words that mark a reply to the last answer, as in "good job" and "sounds like a plan".
REACTIONS = frozenset(
    "awesome cool excellent fine good great nice ok okay perfect sounds thank thanks".split()  # noqa: SIM905
)
