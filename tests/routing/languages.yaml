# A small shop library in each of nine languages. Model-written and model-labelled; no native
# speaker has checked it. An `inflected` request has other forms of its skill's words or, in a
# language without inflection, other compounds and word order.
# Never reword a request or a skill to suit the matcher.

spanish:
  skills:
    - name: seguimiento
      description: "Consultar dónde está un pedido y la fecha prevista de entrega."
      examples: ["¿Dónde está mi pedido?", "Mi paquete no ha llegado", "Quiero el número de seguimiento"]
      body: "Pide el número de pedido y consulta el estado del envío. Si el paquete lleva cinco días sin moverse, abre una reclamación con el transportista."
    - name: devoluciones
      description: "Gestionar la devolución de un artículo y el reembolso de su importe."
      examples: ["Quiero devolver una compra", "¿Cuándo recibiré el reembolso?", "Necesito una etiqueta de devolución"]
      body: "Se puede devolver cualquier producto sin usar en un plazo de 30 días. Envía la etiqueta prepagada por correo. El reembolso tarda una semana."
    - name: cancelaciones
      description: "Cancelar un pedido antes de que salga del almacén."
      body: "Comprueba que el pedido no esté empaquetado. Confirma con el cliente antes de anular, porque la cancelación es definitiva."
    - name: pagos
      description: "Resolver un pago rechazado o un cobro duplicado en la tarjeta."
      examples: ["No puedo pagar", "Veo un cargo doble", "Mi tarjeta no funciona"]
      body: "Nunca pidas el número completo de la tarjeta. Revisa el motivo del rechazo y propón otro método de pago. Si hay un cargo doble, revierte uno."
    - name: acceso
      description: "Recuperar el acceso a la cuenta: contraseña olvidada o bloqueo al iniciar sesión."
      body: "Envía un enlace para restablecer la contraseña. Tras cinco intentos fallidos, la cuenta queda bloqueada una hora."
    - name: descuentos
      description: "Ayudar a aplicar un cupón o un código de descuento."
      body: "Comprueba la caducidad del cupón y el importe mínimo. Solo se admite una promoción por compra."
  requests:
    - {kind: inflected, right: [seguimiento], text: "¿Ya enviaron mis pedidos? ¿Cuándo los entregan?"}
    - {kind: inflected, right: [seguimiento], text: "Los paquetes siguen sin llegar y ya pasó una semana"}
    - {kind: inflected, right: [devoluciones], text: "¿Cómo devuelvo unas botas que no me gustaron?"}
    - {kind: inflected, right: [devoluciones], text: "Devolví dos camisas y todavía no me han reembolsado"}
    - {kind: inflected, right: [cancelaciones], text: "Cancélenlo, por favor, lo pedí sin querer"}
    - {kind: inflected, right: [cancelaciones], text: "Quisiera que anularan lo que compré anoche"}
    - {kind: inflected, right: [pagos], text: "Me cobraron dos veces lo mismo"}
    - {kind: inflected, right: [pagos], text: "Me rechazan todas las tarjetas cuando estoy pagando"}
    - {kind: inflected, right: [acceso], text: "Olvidé mi clave y no consigo acceder"}
    - {kind: inflected, right: [acceso], text: "Me bloquearon el usuario y ya no inicia la sesión"}
    - {kind: inflected, right: [descuentos], text: "No se me aplican los cupones"}
    - {kind: inflected, right: [descuentos], text: "Puse los códigos promocionales y no me descontaron nada"}
    - {kind: silent, right: [], text: "Hola, buenos días"}
    - {kind: silent, right: [], text: "Buenas tardes, ¿qué tal?"}
    - {kind: silent, right: [], text: "Muchas gracias por la ayuda"}
    - {kind: silent, right: [], text: "Perdón por la demora en contestar"}
    - {kind: silent, right: [], text: "Lo siento, me equivoqué de chat"}
    - {kind: silent, right: [], text: "Continúa, por favor"}
    - {kind: silent, right: [], text: "Sí, de acuerdo"}
    - {kind: silent, right: [], text: "¿Puedes decirlo más corto?"}
    - {kind: silent, right: [], text: "Hasta luego, que tengas un buen día"}
    - {kind: silent, right: [], text: "¿Cuál es la capital de Australia?"}
    - {kind: silent, right: [], text: "¿Cómo se hace una tortilla de patatas?"}
    - {kind: silent, right: [], text: "¿Dónde está el museo del Prado?"}

german:
  skills:
    - name: sendungsverfolgung
      description: "Auskunft geben, wo eine Bestellung ist und wann die Lieferung ankommt."
      examples: ["Wo ist mein Paket?", "Meine Lieferung ist verspätet", "Ich brauche die Sendungsnummer"]
      body: "Frage nach der Bestellnummer und prüfe den Versandstatus. Bewegt sich das Paket fünf Tage nicht, stelle einen Nachforschungsauftrag."
    - name: retouren
      description: "Die Rücksendung eines Artikels und die Erstattung des Kaufpreises abwickeln."
      examples: ["Ich möchte etwas zurückgeben", "Wann bekomme ich mein Geld zurück?", "Ich brauche ein Rücksendeetikett"]
      body: "Unbenutzte Ware kann man innerhalb von 30 Tagen zurückschicken. Sende das Etikett per E-Mail. Die Erstattung dauert eine Woche."
    - name: stornierung
      description: "Eine Bestellung stornieren, bevor sie das Lager verlässt."
      body: "Prüfe, ob der Auftrag schon verpackt ist. Lass dir die Stornierung bestätigen, denn sie ist endgültig."
    - name: zahlung
      description: "Hilfe bei einer abgelehnten Zahlung oder einer doppelten Abbuchung."
      examples: ["Ich kann nicht bezahlen", "Meine Kreditkarte funktioniert nicht", "Auf dem Kontoauszug steht eine Abbuchung zu viel"]
      body: "Frage nie nach der vollständigen Kartennummer. Prüfe den Grund der Ablehnung und schlage eine andere Zahlungsart vor."
    - name: kontozugang
      description: "Den Zugang zum Konto wiederherstellen: vergessenes Passwort oder Sperre bei der Anmeldung."
      body: "Schicke einen Link zum Zurücksetzen des Passworts. Nach fünf Fehlversuchen gilt eine Sperre von einer Stunde."
    - name: gutscheine
      description: "Beim Einlösen von einem Gutschein oder Rabattcode helfen."
      body: "Prüfe die Gültigkeit und den Mindestbestellwert. Pro Einkauf gilt nur ein Rabatt."
  requests:
    - {kind: inflected, right: [sendungsverfolgung], text: "Wann werden meine Bestellungen endlich geliefert?"}
    - {kind: inflected, right: [sendungsverfolgung], text: "Die beiden Pakete sind immer noch nicht angekommen"}
    - {kind: inflected, right: [retouren], text: "Ich habe die Schuhe zurückgeschickt, wann wird der Betrag erstattet?"}
    - {kind: inflected, right: [retouren], text: "Wie sende ich Artikel zurück, die mir nicht gefallen?"}
    - {kind: inflected, right: [stornierung], text: "Bitte storniert das, ich habe mich verklickt"}
    - {kind: inflected, right: [stornierung], text: "Können meine gestrigen Aufträge noch storniert werden?"}
    - {kind: inflected, right: [zahlung], text: "Ihr habt mir den Betrag doppelt abgebucht"}
    - {kind: inflected, right: [zahlung], text: "Meine Zahlungen werden ständig abgelehnt"}
    - {kind: inflected, right: [kontozugang], text: "Ich kann mich nicht mehr anmelden, mein Kundenkonto ist gesperrt"}
    - {kind: inflected, right: [kontozugang], text: "Habe alle meine Passwörter vergessen"}
    - {kind: inflected, right: [gutscheine], text: "Wo löse ich den Gutscheincode ein?"}
    - {kind: inflected, right: [gutscheine], text: "Die Rabatte wurden im Warenkorb nicht abgezogen"}
    - {kind: silent, right: [], text: "Hallo, guten Morgen"}
    - {kind: silent, right: [], text: "Guten Tag, wie geht es Ihnen?"}
    - {kind: silent, right: [], text: "Vielen Dank für die Hilfe"}
    - {kind: silent, right: [], text: "Entschuldigung, ich war kurz weg"}
    - {kind: silent, right: [], text: "Tut mir leid, das war mein Fehler"}
    - {kind: silent, right: [], text: "Bitte mach weiter"}
    - {kind: silent, right: [], text: "Ja, in Ordnung"}
    - {kind: silent, right: [], text: "Kannst du das kürzer sagen?"}
    - {kind: silent, right: [], text: "Tschüss und ein schönes Wochenende"}
    - {kind: silent, right: [], text: "Wie hoch ist die Zugspitze?"}
    - {kind: silent, right: [], text: "Ich brauche ein Rezept für Apfelkuchen"}
    - {kind: silent, right: [], text: "Wann beginnt die Sommerzeit?"}

french:
  skills:
    - name: suivi
      description: "Indiquer où se trouve une commande et sa date de livraison prévue."
      examples: ["Où est mon colis ?", "Ma livraison est en retard", "Je voudrais le numéro de suivi"]
      body: "Demandez le numéro de commande et consultez l'état de l'expédition. Si le colis ne bouge pas pendant cinq jours, ouvrez une enquête auprès du transporteur."
    - name: retours
      description: "Organiser le retour d'un article et son remboursement."
      examples: ["Je veux retourner un achat", "Quand aurai-je mon remboursement ?", "Il me faut une étiquette de retour"]
      body: "Le client peut renvoyer tout produit non utilisé sous 30 jours. Envoyez l'étiquette prépayée par courriel. Le remboursement prend une semaine."
    - name: annulation
      description: "Annuler une commande avant son départ de l'entrepôt."
      body: "Vérifiez que la commande n'est pas encore emballée. Demandez une confirmation, car l'annulation est définitive."
    - name: paiement
      description: "Résoudre un refus de paiement ou un double débit sur la carte bancaire."
      examples: ["Je n'arrive pas à payer", "Ma carte ne passe pas", "Je vois un prélèvement en trop"]
      body: "Ne demandez jamais le numéro complet de la carte. Cherchez le motif du refus et proposez un autre moyen de paiement."
    - name: connexion
      description: "Rétablir l'accès au compte : mot de passe oublié ou blocage à la connexion."
      body: "Envoyez un lien de réinitialisation du mot de passe. Après cinq échecs, le blocage dure une heure."
    - name: promotions
      description: "Aider à appliquer un code promo ou un bon de réduction."
      body: "Vérifiez la date d'expiration et le montant minimum. Une seule remise est acceptée par achat."
  requests:
    - {kind: inflected, right: [suivi], text: "Quand mes commandes seront-elles livrées ?"}
    - {kind: inflected, right: [suivi], text: "Vous avez expédié mes affaires ? Je n'ai toujours rien reçu"}
    - {kind: inflected, right: [retours], text: "J'ai renvoyé les chaussures et je ne suis toujours pas remboursée"}
    - {kind: inflected, right: [retours], text: "Ces articles ne me plaisent pas, je vous les retourne comment ?"}
    - {kind: inflected, right: [annulation], text: "Annulez tout s'il vous plaît, je me suis trompé"}
    - {kind: inflected, right: [annulation], text: "J'aimerais que ce que j'ai commandé hier soit annulé"}
    - {kind: inflected, right: [paiement], text: "Vous m'avez débité deux fois"}
    - {kind: inflected, right: [paiement], text: "Mes paiements sont tous refusés"}
    - {kind: inflected, right: [connexion], text: "Impossible de me connecter, je suis bloquée"}
    - {kind: inflected, right: [connexion], text: "J'oublie toujours mes identifiants, vous pouvez les réinitialiser ?"}
    - {kind: inflected, right: [promotions], text: "Mes réductions ne s'appliquent pas au panier"}
    - {kind: inflected, right: [promotions], text: "Il paraît que mes codes promotionnels ont expiré"}
    - {kind: silent, right: [], text: "Bonjour !"}
    - {kind: silent, right: [], text: "Bonsoir, comment allez-vous ?"}
    - {kind: silent, right: [], text: "Merci beaucoup pour votre aide"}
    - {kind: silent, right: [], text: "Désolé pour le retard de ma réponse"}
    - {kind: silent, right: [], text: "Pardon, je n'avais pas compris"}
    - {kind: silent, right: [], text: "Continuez, s'il vous plaît"}
    - {kind: silent, right: [], text: "Oui, d'accord"}
    - {kind: silent, right: [], text: "Tu peux faire plus court ?"}
    - {kind: silent, right: [], text: "Au revoir et bonne journée"}
    - {kind: silent, right: [], text: "Quelle est la capitale du Canada ?"}
    - {kind: silent, right: [], text: "Comment réussir une pâte à crêpes ?"}
    - {kind: silent, right: [], text: "Où se trouve le mont Blanc ?"}

portuguese:
  skills:
    - name: rastreamento
      description: "Informar onde está um pedido e a previsão de entrega."
      examples: ["Cadê o meu pedido?", "Minha entrega está atrasada", "Quero o código de rastreio"]
      body: "Peça o número do pedido e consulte a situação do envio. Se o pacote ficar cinco dias parado, abra um chamado na transportadora."
    - name: devolucoes
      description: "Cuidar da devolução de um produto e do reembolso do valor."
      examples: ["Quero devolver uma compra", "Quando recebo o reembolso?", "Preciso da etiqueta de devolução"]
      body: "O cliente pode devolver qualquer item sem uso em até 30 dias. Mande a etiqueta de postagem por e-mail. O reembolso leva uma semana."
    - name: cancelamento
      description: "Cancelar um pedido antes que ele saia do depósito."
      body: "Verifique se o pedido ainda não foi embalado. Confirme com o cliente, pois o cancelamento é definitivo."
    - name: pagamento
      description: "Resolver pagamento recusado ou cobrança duplicada no cartão."
      examples: ["Não consigo pagar", "Meu cartão não passa", "Tem uma cobrança a mais na fatura"]
      body: "Nunca peça o número completo do cartão. Veja o motivo da recusa e sugira outra forma de pagamento."
    - name: acesso
      description: "Recuperar o acesso à conta: senha esquecida ou bloqueio no login."
      body: "Envie um link para redefinir a senha. Depois de cinco tentativas erradas, o bloqueio dura uma hora."
    - name: cupons
      description: "Ajudar a aplicar um cupom ou código de desconto."
      body: "Confira a validade do cupom e o valor mínimo. Só vale uma promoção por compra."
  requests:
    - {kind: inflected, right: [rastreamento], text: "Quando vocês vão entregar os meus pedidos?"}
    - {kind: inflected, right: [rastreamento], text: "Os pacotes atrasaram, tem como rastrear?"}
    - {kind: inflected, right: [devolucoes], text: "Devolvi os tênis e ainda não fui reembolsado"}
    - {kind: inflected, right: [devolucoes], text: "Como funcionam as devoluções? Não gostei das blusas"}
    - {kind: inflected, right: [cancelamento], text: "Cancelem por favor, comprei sem querer"}
    - {kind: inflected, right: [cancelamento], text: "Queria que fosse cancelado o que pedi ontem"}
    - {kind: inflected, right: [pagamento], text: "Vocês me cobraram duas vezes"}
    - {kind: inflected, right: [pagamento], text: "Recusaram os meus dois cartões"}
    - {kind: inflected, right: [acesso], text: "Esqueci minhas senhas e não consigo acessar"}
    - {kind: inflected, right: [acesso], text: "Bloquearam meu cadastro, não entro de jeito nenhum"}
    - {kind: inflected, right: [cupons], text: "Nenhum dos cupons está sendo aplicado"}
    - {kind: inflected, right: [cupons], text: "Digitei os códigos promocionais e não descontou nada"}
    - {kind: silent, right: [], text: "Olá, bom dia"}
    - {kind: silent, right: [], text: "Oi, tudo bem com você?"}
    - {kind: silent, right: [], text: "Muito obrigada pela ajuda"}
    - {kind: silent, right: [], text: "Desculpe a demora para responder"}
    - {kind: silent, right: [], text: "Foi mal, mandei errado"}
    - {kind: silent, right: [], text: "Pode continuar, por favor"}
    - {kind: silent, right: [], text: "Sim, tá bom"}
    - {kind: silent, right: [], text: "Dá para explicar de forma mais curta?"}
    - {kind: silent, right: [], text: "Tchau, até a próxima"}
    - {kind: silent, right: [], text: "Qual é a capital da Argentina?"}
    - {kind: silent, right: [], text: "Como se faz pão de queijo?"}
    - {kind: silent, right: [], text: "Qual é a previsão do tempo para amanhã?"}

russian:
  skills:
    - name: отслеживание
      description: "Сообщить, где находится заказ и когда будет доставка."
      examples: ["Где мой заказ?", "Посылка задерживается", "Нужен трек-номер"]
      body: "Спросите номер заказа и проверьте статус отправления. Если посылка не движется пять дней, подайте заявку на розыск."
    - name: возврат
      description: "Оформить возврат товара и вернуть деньги за покупку."
      examples: ["Хочу вернуть товар", "Когда придут деньги за возврат?", "Нужна этикетка для возврата"]
      body: "Неиспользованный товар можно вернуть в течение 30 дней. Отправьте этикетку по электронной почте. Деньги приходят за неделю."
    - name: отмена
      description: "Отменить заказ, пока он не покинул склад."
      body: "Проверьте, что заказ ещё не упакован. Попросите подтверждение, потому что отмена окончательна."
    - name: оплата
      description: "Разобраться, почему отклонён платёж или произошло двойное списание с карты."
      examples: ["Не могу оплатить", "Карта не проходит", "Вижу лишнее списание"]
      body: "Никогда не спрашивайте полный номер карты. Узнайте причину отказа и предложите другой способ оплаты."
    - name: доступ
      description: "Восстановить доступ к аккаунту: забытый пароль или блокировка входа."
      body: "Отправьте ссылку для сброса пароля. После пяти неверных попыток блокировка длится час."
    - name: промокоды
      description: "Помочь применить промокод или купон на скидку."
      body: "Проверьте срок действия и минимальную сумму. На одну покупку действует одна скидка."
  requests:
    - {kind: inflected, right: [отслеживание], text: "Когда доставят мои заказы?"}
    - {kind: inflected, right: [отслеживание], text: "Уже неделю жду посылку, как её отследить?"}
    - {kind: inflected, right: [возврат], text: "Я вернула сапоги, а денег до сих пор нет"}
    - {kind: inflected, right: [возврат], text: "Как у вас возвращают товары, которые не подошли?"}
    - {kind: inflected, right: [отмена], text: "Отмените, пожалуйста, я случайно заказал"}
    - {kind: inflected, right: [отмена], text: "Можно ещё успеть с отменой вчерашнего заказа?"}
    - {kind: inflected, right: [оплата], text: "У меня дважды списали одну и ту же сумму"}
    - {kind: inflected, right: [оплата], text: "Пытаюсь заплатить картой, но платежи отклоняются"}
    - {kind: inflected, right: [доступ], text: "Забыла, с каким паролем входить"}
    - {kind: inflected, right: [доступ], text: "Меня заблокировали, не могу войти в аккаунт"}
    - {kind: inflected, right: [промокоды], text: "Ни один из промокодов не применяется"}
    - {kind: inflected, right: [промокоды], text: "Почему в корзине нет скидки по купону?"}
    - {kind: silent, right: [], text: "Здравствуйте!"}
    - {kind: silent, right: [], text: "Привет, как дела?"}
    - {kind: silent, right: [], text: "Большое спасибо за помощь"}
    - {kind: silent, right: [], text: "Извините, что долго не отвечал"}
    - {kind: silent, right: [], text: "Простите, не туда написала"}
    - {kind: silent, right: [], text: "Продолжайте, пожалуйста"}
    - {kind: silent, right: [], text: "Да, хорошо"}
    - {kind: silent, right: [], text: "Можно покороче?"}
    - {kind: silent, right: [], text: "До свидания, хорошего дня"}
    - {kind: silent, right: [], text: "Какая столица у Бразилии?"}
    - {kind: silent, right: [], text: "Как сварить борщ?"}
    - {kind: silent, right: [], text: "Где находится озеро Байкал?"}

japanese:
  skills:
    - name: 配送状況
      description: "注文した商品の配送状況と到着予定日を案内します。"
      examples: ["荷物はいつ届きますか", "追跡番号を教えてください", "配達が遅れています"]
      body: "注文番号を聞いて、発送の状況を確認してください。荷物が五日間動いていない場合は、運送会社に調査を依頼します。"
    - name: 返品
      description: "商品の返品を受け付け、代金を返金します。"
      examples: ["返品したいです", "返金はいつになりますか", "返送用のラベルをください"]
      body: "未使用の商品は三十日以内なら返品できます。返送用のラベルをメールで送ってください。返金には一週間かかります。"
    - name: キャンセル
      description: "倉庫から出荷する前の注文をキャンセルします。"
      body: "まだ梱包されていないことを確認してください。取り消しは元に戻せないので、必ずお客様の了承を得ます。"
    - name: 支払い
      description: "カード決済のエラーや二重請求など、支払いの問題を解決します。"
      examples: ["支払いができません", "カードが使えません", "二重に請求されています"]
      body: "カード番号の全桁を聞いてはいけません。拒否された理由を調べて、別の支払い方法を提案してください。"
    - name: ログイン
      description: "パスワードを忘れた場合やアカウントがロックされた場合に、ログインを支援します。"
      body: "パスワード再設定のリンクを送ってください。五回間違えると、一時間ロックされます。"
    - name: クーポン
      description: "クーポンや割引コードの使い方を案内します。"
      body: "有効期限と最低購入金額を確認してください。一回の購入で使える割引は一つだけです。"
  requests:
    - {kind: inflected, right: [配送状況], text: "先週頼んだのにまだ届かないんだけど"}
    - {kind: inflected, right: [配送状況], text: "もう発送されたかどうか知りたくて"}
    - {kind: inflected, right: [返品], text: "サイズが合わなかったので送り返したいのですが"}
    - {kind: inflected, right: [返品], text: "靴を返品したのに、お金がまだ返ってこない"}
    - {kind: inflected, right: [キャンセル], text: "間違えて買っちゃったので取り消せますか"}
    - {kind: inflected, right: [キャンセル], text: "昨日の注文、やっぱりキャンセルさせてもらえない？"}
    - {kind: inflected, right: [支払い], text: "カードで支払おうとしたら拒否されちゃった"}
    - {kind: inflected, right: [支払い], text: "同じ金額が二回引き落とされてるんですが"}
    - {kind: inflected, right: [ログイン], text: "パスワード忘れちゃって入れない"}
    - {kind: inflected, right: [ログイン], text: "何度か間違えたらログインできなくなりました"}
    - {kind: inflected, right: [クーポン], text: "コードを入れたのに割り引かれなかった"}
    - {kind: inflected, right: [クーポン], text: "もらったクーポンが使えなくて困ってます"}
    - {kind: silent, right: [], text: "こんにちは"}
    - {kind: silent, right: [], text: "おはようございます、よろしくお願いします"}
    - {kind: silent, right: [], text: "どうもありがとうございました"}
    - {kind: silent, right: [], text: "返事が遅れてすみません"}
    - {kind: silent, right: [], text: "ごめんなさい、間違えました"}
    - {kind: silent, right: [], text: "続けてください"}
    - {kind: silent, right: [], text: "はい、わかりました"}
    - {kind: silent, right: [], text: "もう少し短くしてください"}
    - {kind: silent, right: [], text: "それでは失礼します"}
    - {kind: silent, right: [], text: "富士山の高さを教えてください"}
    - {kind: silent, right: [], text: "おいしいカレーの作り方は？"}
    - {kind: silent, right: [], text: "桜はいつ咲きますか"}

korean:
  skills:
    - name: 배송조회
      description: "주문한 상품의 배송 상태와 도착 예정일을 안내합니다."
      examples: ["택배가 언제 오나요?", "송장 번호를 알려 주세요", "배송이 늦어요"]
      body: "주문 번호를 물어보고 발송 여부를 확인하세요. 택배가 닷새 동안 움직이지 않으면 택배사에 조사를 요청합니다."
    - name: 반품
      description: "상품의 반품을 접수하고 금액을 환불합니다."
      examples: ["반품하고 싶어요", "환불은 언제 되나요?", "반송 라벨이 필요해요"]
      body: "사용하지 않은 상품은 30일 안에 반품할 수 있습니다. 반송 라벨을 이메일로 보내세요. 환불은 일주일이 걸립니다."
    - name: 주문취소
      description: "창고에서 출고되기 전에 주문을 취소합니다."
      body: "아직 포장되지 않았는지 확인하세요. 취소는 되돌릴 수 없으므로 고객의 동의를 먼저 받습니다."
    - name: 결제
      description: "카드 승인 거절이나 중복 청구 같은 결제 문제를 해결합니다."
      examples: ["결제가 안 돼요", "카드가 거절됐어요", "요금이 중복으로 청구됐어요"]
      body: "카드 번호 전체를 묻지 마세요. 거절 사유를 확인하고 다른 결제 수단을 제안합니다."
    - name: 로그인
      description: "비밀번호 분실이나 계정 잠금으로 로그인할 수 없는 고객을 돕습니다."
      body: "비밀번호 재설정 링크를 보내세요. 다섯 번 틀리면 계정이 한 시간 동안 잠깁니다."
    - name: 쿠폰
      description: "쿠폰과 할인 코드를 적용하는 방법을 안내합니다."
      body: "유효 기간과 최소 구매 금액을 확인하세요. 한 번의 구매에는 할인을 하나만 쓸 수 있습니다."
  requests:
    - {kind: inflected, right: [배송조회], text: "지난주에 시켰는데 아직도 도착을 안 했네요"}
    - {kind: inflected, right: [배송조회], text: "제 물건 발송됐는지 궁금해서요"}
    - {kind: inflected, right: [반품], text: "신발을 돌려보냈는데 아직 환불을 못 받았습니다"}
    - {kind: inflected, right: [반품], text: "옷이 마음에 안 드는데 반품되죠?"}
    - {kind: inflected, right: [주문취소], text: "실수로 샀는데 취소해 주실래요?"}
    - {kind: inflected, right: [주문취소], text: "어제 주문했던 거 취소할게요"}
    - {kind: inflected, right: [결제], text: "같은 금액이 두 번이나 결제됐더라고요"}
    - {kind: inflected, right: [결제], text: "카드로 내려는데 자꾸 거절당해요"}
    - {kind: inflected, right: [로그인], text: "비밀번호를 까먹어서 못 들어가요"}
    - {kind: inflected, right: [로그인], text: "계정이 잠겼다고 뜨는데 어떡하죠"}
    - {kind: inflected, right: [쿠폰], text: "쿠폰을 넣었는데 적용이 안 되네요"}
    - {kind: inflected, right: [쿠폰], text: "코드 입력했는데도 할인받지 못했어요"}
    - {kind: silent, right: [], text: "안녕하세요"}
    - {kind: silent, right: [], text: "좋은 아침이에요, 잘 지내셨어요?"}
    - {kind: silent, right: [], text: "도와주셔서 감사합니다"}
    - {kind: silent, right: [], text: "답이 늦어서 죄송해요"}
    - {kind: silent, right: [], text: "미안해요, 잘못 보냈어요"}
    - {kind: silent, right: [], text: "계속해 주세요"}
    - {kind: silent, right: [], text: "네, 알겠습니다"}
    - {kind: silent, right: [], text: "좀 더 짧게 말해 주세요"}
    - {kind: silent, right: [], text: "수고하세요, 좋은 하루 보내세요"}
    - {kind: silent, right: [], text: "호주의 수도는 어디인가요?"}
    - {kind: silent, right: [], text: "김치찌개 끓이는 방법을 알려 주세요"}
    - {kind: silent, right: [], text: "장마는 언제 시작되나요?"}

thai:
  skills:
    - name: ติดตามพัสดุ
      description: "แจ้งสถานะการจัดส่งของคำสั่งซื้อและวันที่คาดว่าจะได้รับ"
      examples: ["พัสดุอยู่ที่ไหน", "ขอเลขพัสดุหน่อย", "การจัดส่งล่าช้า"]
      body: "ขอหมายเลขคำสั่งซื้อแล้วตรวจสอบสถานะกับบริษัทขนส่ง หากพัสดุไม่เคลื่อนไหวห้าวัน ให้เปิดเรื่องติดตาม"
    - name: คืนสินค้า
      description: "รับเรื่องคืนสินค้าและคืนเงินให้ลูกค้า"
      examples: ["ต้องการคืนสินค้า", "จะได้เงินคืนเมื่อไร", "ขอใบปะหน้าสำหรับส่งคืน"]
      body: "สินค้าที่ยังไม่ได้ใช้สามารถคืนได้ภายในสามสิบวัน ส่งใบปะหน้าให้ทางอีเมล การคืนเงินใช้เวลาหนึ่งสัปดาห์"
    - name: ยกเลิกคำสั่งซื้อ
      description: "ยกเลิกคำสั่งซื้อก่อนที่สินค้าจะออกจากคลัง"
      body: "ตรวจสอบว่าสินค้ายังไม่ได้แพ็ก ขอคำยืนยันจากลูกค้าก่อน เพราะการยกเลิกย้อนกลับไม่ได้"
    - name: การชำระเงิน
      description: "แก้ปัญหาการชำระเงิน เช่น บัตรถูกปฏิเสธหรือถูกเรียกเก็บเงินซ้ำ"
      examples: ["ชำระเงินไม่ได้", "บัตรเครดิตใช้ไม่ได้", "ถูกตัดเงินซ้ำ"]
      body: "ห้ามขอหมายเลขบัตรแบบเต็ม ตรวจสอบสาเหตุที่ถูกปฏิเสธแล้วแนะนำวิธีชำระเงินอื่น"
    - name: เข้าสู่ระบบ
      description: "ช่วยลูกค้าที่ลืมรหัสผ่านหรือบัญชีถูกล็อกให้เข้าสู่ระบบได้"
      body: "ส่งลิงก์สำหรับตั้งรหัสผ่านใหม่ หากกรอกผิดห้าครั้ง บัญชีจะถูกล็อกหนึ่งชั่วโมง"
    - name: คูปอง
      description: "ช่วยลูกค้าใช้คูปองหรือโค้ดส่วนลด"
      body: "ตรวจสอบวันหมดอายุและยอดซื้อขั้นต่ำ ใช้ส่วนลดได้หนึ่งรายการต่อการซื้อหนึ่งครั้ง"
  requests:
    - {kind: inflected, right: [ติดตามพัสดุ], text: "สั่งไปอาทิตย์ที่แล้ว ของยังไม่มาส่งเลยค่ะ"}
    - {kind: inflected, right: [ติดตามพัสดุ], text: "อยากรู้ว่าพัสดุของผมถึงไหนแล้วครับ"}
    - {kind: inflected, right: [คืนสินค้า], text: "รองเท้าใส่ไม่พอดี ส่งคืนยังไงคะ"}
    - {kind: inflected, right: [คืนสินค้า], text: "คืนของไปแล้วแต่เงินยังไม่เข้าเลย"}
    - {kind: inflected, right: [ยกเลิกคำสั่งซื้อ], text: "กดสั่งผิด ยกเลิกให้หน่อยได้ไหมครับ"}
    - {kind: inflected, right: [ยกเลิกคำสั่งซื้อ], text: "ออเดอร์เมื่อวานไม่เอาแล้วค่ะ ยกเลิกทันไหม"}
    - {kind: inflected, right: [การชำระเงิน], text: "โดนตัดเงินไปสองรอบค่ะ"}
    - {kind: inflected, right: [การชำระเงิน], text: "จ่ายด้วยบัตรแล้วไม่ผ่านสักที"}
    - {kind: inflected, right: [เข้าสู่ระบบ], text: "จำรหัสไม่ได้ เข้าบัญชีไม่ได้เลย"}
    - {kind: inflected, right: [เข้าสู่ระบบ], text: "ล็อกอินไม่ได้ครับ มันบอกว่าโดนล็อก"}
    - {kind: inflected, right: [คูปอง], text: "ใส่โค้ดแล้วราคาไม่ลดเลยค่ะ"}
    - {kind: inflected, right: [คูปอง], text: "คูปองที่ได้มากดใช้ตรงไหนครับ"}
    - {kind: silent, right: [], text: "สวัสดีครับ"}
    - {kind: silent, right: [], text: "สวัสดีตอนเช้าค่ะ สบายดีไหม"}
    - {kind: silent, right: [], text: "ขอบคุณมากที่ช่วยนะคะ"}
    - {kind: silent, right: [], text: "ขอโทษที่ตอบช้าครับ"}
    - {kind: silent, right: [], text: "ขอโทษค่ะ ทักผิดแชต"}
    - {kind: silent, right: [], text: "พูดต่อได้เลยครับ"}
    - {kind: silent, right: [], text: "ได้ค่ะ ตกลง"}
    - {kind: silent, right: [], text: "ขอสั้นกว่านี้หน่อย"}
    - {kind: silent, right: [], text: "ลาก่อน ขอให้เป็นวันที่ดี"}
    - {kind: silent, right: [], text: "เมืองหลวงของแคนาดาคืออะไร"}
    - {kind: silent, right: [], text: "ต้มยำกุ้งทำยังไง"}
    - {kind: silent, right: [], text: "ดอยอินทนนท์อยู่ที่ไหน"}

chinese:
  skills:
    - name: 物流查询
      description: "查询订单的物流状态和预计送达时间。"
      examples: ["我的快递到哪了", "请给我快递单号", "包裹什么时候送到"]
      body: "先询问订单号，再查看发货情况。如果包裹五天没有更新，就向快递公司发起查件。"
    - name: 退货退款
      description: "受理商品退货并办理退款。"
      examples: ["我要退货", "退款什么时候到账", "怎么申请退货"]
      body: "未使用的商品可以在三十天内退货。通过邮件发送退货面单。退款需要一周到账。"
    - name: 取消订单
      description: "在商品出库之前取消订单。"
      body: "先确认订单还没有打包。取消后无法恢复，所以要先征得顾客同意。"
    - name: 支付问题
      description: "解决支付失败、银行卡被拒和重复扣款的问题。"
      examples: ["无法付款", "银行卡被拒了", "出现了重复扣款"]
      body: "不要索要完整的卡号。查看失败原因，并建议其他付款方式。"
    - name: 账号登录
      description: "帮助忘记密码或账号被锁定的顾客重新登录。"
      body: "发送重置密码的链接。连续输错五次，账号会被锁定一小时。"
    - name: 优惠券
      description: "帮助顾客使用优惠券或折扣码。"
      body: "检查有效期和最低消费金额。每次购物只能享受一项优惠。"
  requests:
    - {kind: inflected, right: [物流查询], text: "上周买的东西怎么还没送来"}
    - {kind: inflected, right: [物流查询], text: "帮我看看货发了没有，物流一直不动"}
    - {kind: inflected, right: [退货退款], text: "鞋子不合脚，想退掉"}
    - {kind: inflected, right: [退货退款], text: "衣服寄回去好几天了，钱还没退给我"}
    - {kind: inflected, right: [取消订单], text: "刚才拍错了，能帮我取消掉吗"}
    - {kind: inflected, right: [取消订单], text: "昨天下的那单不想要了，别发了"}
    - {kind: inflected, right: [支付问题], text: "同一笔钱被扣了两次"}
    - {kind: inflected, right: [支付问题], text: "用信用卡一直付不了款"}
    - {kind: inflected, right: [账号登录], text: "密码想不起来了，登不上去"}
    - {kind: inflected, right: [账号登录], text: "输错了几次，号就被锁了"}
    - {kind: inflected, right: [优惠券], text: "领的券结账的时候用不了"}
    - {kind: inflected, right: [优惠券], text: "填了折扣码怎么没便宜"}
    - {kind: silent, right: [], text: "你好"}
    - {kind: silent, right: [], text: "早上好，在吗？"}
    - {kind: silent, right: [], text: "非常感谢你的帮助"}
    - {kind: silent, right: [], text: "不好意思，回复晚了"}
    - {kind: silent, right: [], text: "对不起，我发错了"}
    - {kind: silent, right: [], text: "请继续"}
    - {kind: silent, right: [], text: "好的，可以"}
    - {kind: silent, right: [], text: "能说得简短一点吗"}
    - {kind: silent, right: [], text: "再见，祝你周末愉快"}
    - {kind: silent, right: [], text: "澳大利亚的首都是哪里"}
    - {kind: silent, right: [], text: "西红柿炒鸡蛋怎么做"}
    - {kind: silent, right: [], text: "今年中秋节是什么时候"}
