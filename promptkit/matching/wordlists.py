"""Words that say little about a request's subject, which a small library cannot tell us."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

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

# Common in English, and rare in the other languages that share its script.
ENGLISH_MARKERS = frozenset(
    """
    about and any are at be been but by can does from have how if into it its my not of or our
    please should that the their them there these they this to use we what when where which who
    why with would you your
    """.split()  # noqa: SIM905
)

# Greetings, thanks and apologies, which the lists of stop words mostly lack.
_COURTESIES = {
    "es": "adiós disculpa disculpe favor genial gracias hola noches perdón perfecto tardes vale",
    "de": "abend alles bitte danke dankeschön entschuldigung genau guten hallo klar perfekt prima "
    "schön super tschüss wiedersehen",
    "fr": "accord bonjour bonne bonsoir désolé génial journée merci parfait pardon plaît revoir "
    "salut super svp",
    "pt": "beleza boa desculpa desculpe entendi obrigada obrigado oi olá ótimo perfeito tchau "
    "valeu",
    "it": "arrivederci buonasera buongiorno ciao grazie perfetto prego salve scusa scusi",
    "nl": "alsjeblieft alstublieft bedankt dank doei goedemorgen hallo hoi prima",
    "ru": "благодарю доброе добрый здравствуй здравствуйте извините ладно отлично пожалуйста "
    "понятно привет продолжай продолжайте свидания спасибо хорошо",
}
COURTESIES = {code: set(text.split()) for code, text in _COURTESIES.items()}
# Their words for help, needing, wanting, knowing, asking and going on. These are everyday words.
_CONVERSATION = {
    "es": "ayuda ayudar continúa entiendo gustaría necesito pregunta problema quiero quisiera",
    "de": "brauche frage helfen hilfe problem verstanden verstehe",
    "fr": "aide aider aimerais besoin compris continue problème question veux voudrais",
    "pt": "ajuda ajudar continue dúvida gostaria pergunta preciso problema queria quero",
    "it": "aiutare aiuto bisogno capito domanda problema voglio vorrei",
    "nl": "helpen hulp nodig probleem vraag",
    "ru": "вопрос нужен подскажите помогите помочь помощь проблема хочу",
}
CONVERSATION_WORDS = {code: set(text.split()) for code, text in _CONVERSATION.items()}
UNSPACED_COURTESIES = frozenset(
    """
    ありがとう ありがとうございます ありがとうございました 有難う よろしく 宜しく お願いします
    お願いいたします お願い致します お願い ください 下さい すみません ごめんなさい 申し訳 こんにちは
    こんばんは おはようございます さようなら お疲れ様 お世話になります 了解です 了解しました
    承知しました 分かりました わかりました 助かりました 大丈夫です 続けて 教えて もう一度
    감사합니다 감사해요 감사드립니다 고맙습니다 고마워요 고마워 죄송합니다 죄송해요 미안합니다
    미안해요 안녕하세요 안녕하십니까 안녕히 알겠습니다 알겠어요 괜찮습니다 괜찮아요 수고하셨습니다
    부탁드립니다 부탁합니다 부탁해요 좋습니다 좋아요 알려 도와 주세요 계속해 수고하세요
    สวัสดี ขอบคุณ ขอบใจ ขอโทษ ครับ ค่ะ นะคะ หน่อย กรุณา ลาก่อน ตกลง โอเค เข้าใจแล้ว ไม่เป็นไร
    ช่วย
    你好 您好 早上好 下午好 晚上好 谢谢 謝謝 多谢 感谢 感謝 辛苦了 对不起 對不起 抱歉 不好意思 再见
    再見 好的 明白了 知道了 请问 請問
    """.split()  # noqa: SIM905
)
# What a reply has that asks for nothing, beside the stop words and the courtesies above.
PLEASANTRIES = REACTIONS | frozenset(
    """
    advance afternoon ah aha ahh alas alright amazing annoying anybody anyone anyway anyways
    apologies appreciate appreciated argh aw aww bear brb brill brilliant bro buddy bunch bye byebye
    care catch chatting cheerio cheers continue cya damn day dear dokey dude duh easier eh else
    enjoy enough er evening ever everyone everything exactly excuse expected fab fabulous fair
    fantastic farewell finally folks friend gimme glad go good goodbye goodness goodnight gosh got
    gotcha grateful greetings guess guys ha hah haha hang happy heaps heh hehe hello helo help
    helped helpful helps hey heya hi hiya hm hmm hold honestly hope howdy huh ideal ill im indeed
    job joking kidding kind kindly kk know later legend lifesaver lmao loads lol lot lots love
    lovely madam makes man many mate meh mhm million min mind minute minutes mm moment morning much
    neat nevermind night noted nothing now np nvm obliged oh okey okie omg one ooh oops pal pardon
    patience peace phew please pleasure pls plz proceed question questions quick quicker quite
    really regards relief right righto roger sake sec second secs sense seriously set sir soon sorry
    sorted sorting splendid star stuff sup super superb suppose sweet ta team terrific thankyou
    thanx thats think thnx thx today ton trick true ttyl ty tysm tyvm u ugh uh um unbelievable
    understand understood ur useful wait weekend welcome well whoa whoops wonderful worked works
    worries worry wow x xx yay yikes yo youre
    acuerdo amable ayuda buenas buenos días muchas muchísimas hilfe morgen vielen aide beaucoup
    ajuda muita muito mille molto большое огромное помощь
    """.split()  # noqa: SIM905
)
YES_WORDS = frozenset(
    """
    absolutely ahead alright certainly course definitely do fine great k ok okay perfect please
    proceed sounds sure y ya yea yeah yep yes yup sí acuerdo adelante claro dale favor vale ja bitte
    einverstanden gern gerne klar oui accord plaît volontiers sim beleza pode certo graag да давай
    давайте конечно ладно ок хорошо はい ええ うん お願い おねがい 네 예 응 그래 좋아 부탁
    ใช่ ได้ ตกลง โอเค 好 是 可以 行 嗯 👍
    """.split()  # noqa: SIM905
)
NO_WORDS = frozenset(
    """
    don dont nah never no nope not bye goodbye nein nicht kein non pas não nee niet не нет いいえ
    いや 結構 아니 괜찮 ไม่ 不 别 没
    """.split()  # noqa: SIM905
)
# Particles, and the endings that make a noun a verb or a request polite.
KOREAN_ENDINGS = frozenset(
    """
    은 는 이 가 을 를 의 에 도 만 로 와 과 한 할 해 된 요 으로 에서 에게 에는 에도 부터 까지 처럼
    보다 이나 이랑 들을 들이 들은 하다 하고 하기 하는 하면 하여 해서 해요 해줘 했다 한다 되는 되어
    됐다 이다 예요 나요 까요 어요 아요 세요 에서는 으로는 합니다 입니다 됩니다 습니다 하세요
    주세요 했어요 됐어요 이에요 인가요 하나요 되나요 할까요 하려면 하려고 싶어요 해줘요 있어요
    해주세요 했습니다 있습니다 싶습니다 하십시오 해야합니다 하겠습니다 해주십시오
    """.split()  # noqa: SIM905
)


def listed_words(language: str) -> set[str]:
    """The language's entry in Stopwords ISO."""
    if (lists := _stop_word_file()) is not None:
        return set(lists.get(language, ()))
    from stopwordsiso import stopwords

    return stopwords(language)


@cache
def _stop_word_file() -> dict[str, list[str]] | None:
    """Importing the package takes ten times as long as reading its one file of data."""
    spec = find_spec("stopwordsiso")
    try:
        file = Path((spec and spec.origin) or "").with_name("stopwords-iso.json")
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return None
