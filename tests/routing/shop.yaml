# The support skills of an online shop, and what its customers write. Model-written and
# model-labelled. tests/matching/test_routing_set.py explains the kinds and the labels.
# Never reword a request or a skill to suit the matcher.

skills:
  - name: order-tracking
    description: Look up where an order is and when it should arrive. Use for questions about shipping status, tracking numbers and delays.
    triggers: [tracking number, where is my order]
    examples:
      - Has my order shipped yet?
      - When will my package get here?
      - The tracking link hasn't updated in days
      - My delivery is late
    body: >-
      Ask for the order number, or find it from the email address on the account. Give the latest
      carrier scan and the estimated delivery date in plain words. Labels are printed up to a day
      before the carrier collects, so an empty tracking page is normal at first. An order with
      several items may travel in separate parcels; list each one. If there has been no scan for
      five working days, open a trace with the carrier and promise an update within two days.

  - name: missing-parcel
    description: Handle parcels that are marked as delivered but were not received, including theft and delivery to the wrong door.
    examples:
      - It says delivered but I don't have it
      - I think my package was stolen
      - The courier left it at the wrong house
    body: >-
      Confirm the address on the order and share the courier's delivery photo if there is one. Ask
      the customer to check with neighbours, the mailroom and any safe place. Drivers sometimes
      scan a parcel early, so wait 24 hours after the scan before filing a claim. After that, offer
      to send the order again or refund it in full. For orders over $300 we need a signed statement
      of non-receipt. Never suggest that the customer is at fault.

  - name: cancel-order
    description: Cancel an order, or some items in it, before it leaves the warehouse.
    triggers: [cancel my order]
    examples:
      - I ordered by mistake
      - Can I still cancel?
      - Please remove one item from my order
    body: >-
      Check the status first. An order can be cancelled while it is Received or Picking. Once it is
      Packed the warehouse cannot stop it, and the customer should refuse the parcel or return it.
      Confirm which items to cancel before you act, since a cancellation cannot be undone. The hold
      on the card is released within three working days. Personalised goods can be cancelled only
      in the first hour. Send the confirmation by email.

  - name: change-address
    description: Change or correct the delivery address of an order that has already been placed.
    examples:
      - I entered the wrong address
      - Can you send it to my office instead?
      - I need to fix my zip code
    body: >-
      Verify the customer's email address and order number before changing anything. Until the order
      is packed, edit the shipping address directly and read it back, with the apartment number and
      postal code. After dispatch, ask the carrier for a redirect, which adds about two days and is
      not guaranteed. We cannot move an order to another country, because the tax differs. Ask
      whether the new address should also become the default for future orders.

  - name: returns
    description: Explain the 30-day return policy and create a prepaid return label. Use when a customer wants to return an unwanted item.
    triggers: [return label, RMA]
    examples:
      - How do I send something back?
      - I changed my mind about this purchase
      - Can I return a sale item?
      - Do I need the original packaging?
    body: >-
      Items can be returned within 30 days of delivery if they are unused and have their tags.
      Underwear, earrings and personalised goods are final sale. Ask which items are coming back and
      why, then email a prepaid label, or a QR code for customers without a printer. The parcel can
      be dropped at any post office or locker. Tell the customer to keep the drop-off receipt until
      the refund is issued. Gifts are returned for store credit.

  - name: refund-status
    description: Tell a customer whether their refund has been issued and how long it takes to reach their card or bank.
    examples:
      - Where is my refund?
      - When do I get my money back?
      - You refunded less than I paid
    body: >-
      Refunds are issued within three working days of a return reaching the warehouse, always to the
      original payment method. Cards take a further five to ten days, and PayPal takes one. Give the
      date, the amount and the reference that the bank can trace. Express shipping fees are not
      refunded, and a discount is spread over all items, which explains most partial amounts. If
      the card has been closed, the bank passes the money to the linked account.

  - name: exchanges
    description: Exchange an item for a different size or colour at no charge.
    examples:
      - Can I swap this for a medium?
      - These shoes are too tight, I need the next size
      - I'd like the blue one instead
    body: >-
      Find out which size or colour the customer wants and reserve it straight away. The replacement
      ships as soon as the carrier scans the original, so nobody waits for the warehouse. The first
      exchange on an order is free, and the price stays the same even if a sale has ended. We only
      exchange for the same product. If the wanted variant is sold out, offer store credit or an
      ordinary return. The item must be unworn.

  - name: damaged-or-wrong-item
    description: Resolve orders that arrived damaged, incomplete or with the wrong item. Collect photos and offer a replacement or refund.
    examples:
      - My order arrived broken
      - This isn't what I ordered
      - One item is missing from the box
      - The box was crushed and the bottle leaked
    body: >-
      Apologise once and get to the fix. Ask for one photo of the item and one of the packaging with
      its label. For goods under $40, send a replacement without asking for the original. Above
      that, arrange a free collection. Never ask anyone to post broken glass or a leaking battery.
      Compare the packing slip with the order to see whether a missing item was shipped separately.
      Report each picking error to the warehouse. Claims must be made within 14 days.

  - name: warranty-claims
    description: Start a repair or replacement under the two-year warranty for products that develop a fault in normal use.
    triggers: [warranty]
    body: >-
      Electronics, appliances and luggage are covered for two years from the date of purchase. Ask
      for the serial number, a description of the fault and a short video if it stopped working
      only intermittently. Manufacturing defects are covered; drops, water damage and ordinary wear
      are not. The service centre inspects the product within ten days and either repairs it or
      sends a new one. We pay postage both ways. A replacement keeps the remaining cover of the
      original.

  - name: payment-problems
    description: Troubleshoot declined cards, failed payments at checkout and duplicate charges.
    examples:
      - My card was declined
      - I was charged twice
      - Checkout gives an error when I try to pay
    body: >-
      Never ask for a full card number or security code. Look at the gateway's reason for the
      failure. The usual causes are a billing address that does not match, an expired card and an
      unfinished verification step in the banking app. Suggest another card, PayPal or Apple Pay. A
      second charge is often a pending authorisation that disappears in three days; if both have
      settled, reverse one now. Pass any charge the customer does not recognise to the fraud team.

  - name: invoices
    description: Send a copy of an invoice or receipt, and add company details or a VAT number to it.
    triggers: [VAT invoice]
    body: >-
      Invoices are created when an order ships, and can be downloaded as a PDF under Account, Orders,
      Documents. Guests get theirs by email on request. To reissue one for a business, collect the
      legal name, the registered address and the tax ID. We void the old document with a credit note
      and never edit it. Changes are possible for 90 days. Tax-exempt organisations must upload their
      certificate first. We can also send a yearly statement of all purchases.

  - name: promo-codes
    description: Help with discount codes and coupons that do not apply, and explain current promotions.
    triggers: [promo code, coupon]
    examples:
      - My discount code isn't working
      - I forgot to enter my voucher
      - Do you have a student discount?
    body: >-
      Ask for the exact code and check its expiry date, minimum spend and excluded brands. Only one
      code can be used per order, and none applies to clearance items or gift cards. The welcome
      offer of 10% is for a first order only. If a valid code was left out, credit the difference
      within seven days of purchase. Students and health workers get 15% after verification. Do not
      invent codes or honour those from third-party sites.

  - name: gift-cards
    description: Buy, redeem and check the balance of gift cards.
    body: >-
      Gift cards come in amounts from $10 to $500, by email or by post, with an optional message and
      a chosen delivery date. To redeem one, enter the 16-digit number and the PIN at checkout. Any
      remaining balance stays on the card and never expires. Up to three cards can be combined, with
      the rest paid another way. They cannot be turned into cash. If the recipient never got the
      email, check the spelling, void the card and issue a new one.

  - name: account-access
    description: Help customers who cannot sign in, with password resets, locked accounts and two-step verification.
    triggers: [reset my password]
    examples:
      - I forgot my password
      - I can't log in
      - The verification code never arrives
      - Someone else got into my account
    body: >-
      Send a reset link to the email address on file; it is valid for 30 minutes and often lands in
      spam. Five wrong attempts lock the account for an hour. Never ask for the password. A customer
      who has lost their phone or mailbox must confirm the last order and the billing postcode
      before you change the sign-in details. If the account seems to have been taken over, sign out
      every device and remove the saved cards.

  - name: privacy-requests
    description: Process requests to delete an account, export personal data or opt out of marketing emails and texts.
    triggers: [GDPR]
    body: >-
      Opt-outs need no verification: switch off newsletters and SMS at once, and say that messages
      already queued may arrive for two days. For erasure or a copy of the data, send a confirmation
      link to the registered address. Exports are ready within 30 days. Deletion is permanent and
      forfeits any points and store credit, so say that first. The law requires us to keep billing
      records for seven years. We do not sell personal information to anyone.

  - name: subscriptions
    description: Pause, skip, reschedule or end a recurring delivery subscription.
    examples:
      - Skip next month's box
      - I want to stop my subscription
      - Can I get deliveries less often?
    body: >-
      Subscribers get coffee, pet food or household refills every two, four or eight weeks at 10% off.
      Changes must be made 48 hours before the renewal date. A plan can be paused for up to three
      months. When somebody wants to leave, mention pausing once, then end the plan without further
      questions. There is no fee or minimum term. Always confirm the date and amount of the next
      charge, or that there will be none.

  - name: stock-availability
    description: Check whether a product is in stock, give restock dates and set up back-in-stock alerts or pre-orders.
    examples:
      - When will this be available again?
      - Do you have this in a large?
      - Notify me when it's back
    body: >-
      Look up the exact variant, since inventory differs by size and colour. If it is sold out, give
      the supplier's expected week and say that it is an estimate. Offer an alert by email; an alert
      does not reserve the product. Pre-orders are charged when they ship. For a discontinued line,
      say so plainly and suggest the two closest alternatives. Do not quote exact quantities, or
      promise that something will still be there tomorrow.

  - name: shipping-options
    description: Explain shipping methods, costs and delivery times before purchase, including international shipping and customs duties.
    body: >-
      Standard shipping costs $5, takes three to five working days and is free over $60. Express costs
      $15 and arrives the next working day when ordered before 2 pm. We ship to 40 countries,
      including Canada, Australia, Japan and all of the EU, in seven to fourteen days. Import duties
      and taxes are shown at checkout and paid in advance. PO boxes can only receive standard
      parcels. There is no delivery on Sundays or public holidays.

requests:
  - {kind: plain, right: [order-tracking], text: "What's the shipping status of order 48213?"}
  - {kind: plain, right: [order-tracking], text: "Could you send me the tracking number for last week's order"}
  - {kind: plain, right: [missing-parcel], text: "My parcel is marked as delivered but I never received it."}
  - {kind: plain, right: [cancel-order], text: "I'd like to cancel the order I placed this morning"}
  - {kind: plain, right: [change-address], text: "I need to change the delivery address on my order"}
  - {kind: plain, right: [returns], text: "What is your return policy?"}
  - {kind: plain, right: [returns], text: "I want to return a jacket, can I get a prepaid label"}
  - {kind: plain, right: [refund-status], text: "Has my refund been issued yet?"}
  - {kind: plain, right: [exchanges], text: "Can I exchange this sweater for a different colour?"}
  - {kind: plain, right: [damaged-or-wrong-item], text: "The lamp arrived damaged, I have photos"}
  - {kind: plain, right: [damaged-or-wrong-item], text: "You sent me the wrong item."}
  - {kind: plain, right: [warranty-claims], text: "Is my blender still under warranty? It has developed a fault"}
  - {kind: plain, right: [payment-problems], text: "My payment keeps failing at checkout"}
  - {kind: plain, right: [payment-problems], text: "There's a duplicate charge on my card"}
  - {kind: plain, right: [invoices], text: "Please send a copy of the invoice with our VAT number on it"}
  - {kind: plain, right: [promo-codes], text: "The coupon SPRING20 won't apply to my basket"}
  - {kind: plain, right: [gift-cards], text: "How do I check my gift card balance?"}
  - {kind: plain, right: [account-access], text: "My account is locked and I can't sign in"}
  - {kind: plain, right: [privacy-requests], text: "Please delete my account and all my personal data"}
  - {kind: plain, right: [subscriptions], text: "I'd like to pause my subscription for two months"}
  - {kind: plain, right: [stock-availability], text: "Is the oak side table in stock?"}
  - {kind: plain, right: [shipping-options], text: "How much does international shipping cost?"}

  - {kind: paraphrase, right: [order-tracking], text: "ordered 9 days ago and still nothing?? whats going on"}
  - {kind: paraphrase, right: [order-tracking], text: "any idea when my stuff is gonna show up"}
  - {kind: paraphrase, right: [order-tracking], text: "Hi, it's been sitting at the depot \"in transit\" since Monday and hasn't moved. Should I be worried?"}
  - {kind: paraphrase, right: [order-tracking], text: "wheres my pakage"}
  - {kind: paraphrase, right: [missing-parcel], text: "The app claims it was handed to resident. I was home all day and nobody knocked."}
  - {kind: paraphrase, right: [missing-parcel], text: "thats not my porch in the picture the driver took"}
  - {kind: paraphrase, right: [missing-parcel], text: "got a text saying it was deliverd but theres nothing outside"}
  - {kind: paraphrase, right: [cancel-order], text: "oops my kid bought this on my phone ten minutes ago, please don't send it"}
  - {kind: paraphrase, right: [cancel-order], text: "Found it cheaper elsewhere. If it hasn't gone out yet can you call it off?"}
  - {kind: paraphrase, right: [cancel-order], text: "pls cancle 77120"}
  - {kind: paraphrase, right: [change-address], text: "Just realised it's going to my old flat, I moved out in June"}
  - {kind: paraphrase, right: [change-address], text: "i put 14 instead of 41 for the house number, can u fix before it goes out"}
  - {kind: paraphrase, right: [returns], text: "The dress just isn't me. Never worn, tags still on. What do I do with it?"}
  - {kind: paraphrase, right: [returns], text: "how long do i have to retrun somthing"}
  - {kind: paraphrase, right: [returns], text: "My aunt got me a kettle from you and I already own one, will you take it back?"}
  - {kind: paraphrase, right: [refund-status], text: "You've had the boots back for two weeks and I'm still out 90 dollars"}
  - {kind: paraphrase, right: [refund-status], text: "was told id be reimbursed by friday, nothing on my statement"}
  - {kind: paraphrase, right: [refund-status], text: "still waiting on my refnud"}
  - {kind: paraphrase, right: [exchanges], text: "Love the jeans but I can't do the button up. Could I get a 32 in place of the 30?"}
  - {kind: paraphrase, right: [exchanges], text: "the hoodie is massive on him, can we trade it for a smaller one"}
  - {kind: paraphrase, right: [damaged-or-wrong-item], text: "Opened it up and two of the plates are in pieces"}
  - {kind: paraphrase, right: [damaged-or-wrong-item], text: "i paid for a phone case and got dog biscuits lol"}
  - {kind: paraphrase, right: [damaged-or-wrong-item], text: "There should be four chair legs in here and I count three."}
  - {kind: paraphrase, right: [warranty-claims], text: "Had these headphones eight months and the left side has gone dead"}
  - {kind: paraphrase, right: [warranty-claims], text: "the toaster i got from you last year wont heat up any more, is it still guaranteed"}
  - {kind: paraphrase, right: [payment-problems], text: "It won't take my Visa and I know there's money in there"}
  - {kind: paraphrase, right: [payment-problems], text: "why did 54.99 come out of my bank two times"}
  - {kind: paraphrase, right: [invoices], text: "My boss needs proof of what I spent so I can expense it"}
  - {kind: paraphrase, right: [invoices], text: "need a reciept for my accountant"}
  - {kind: paraphrase, right: [promo-codes], text: "The 20% off thing from your email says invalid when I type it in"}
  - {kind: paraphrase, right: [promo-codes], text: "any deals for first time buyers?"}
  - {kind: paraphrase, right: [gift-cards], text: "I got a $50 certificate for my birthday, how do I spend it"}
  - {kind: paraphrase, right: [gift-cards], text: "can i email my sister some credit so she can pick her own present"}
  - {kind: paraphrase, right: [account-access], text: "It keeps telling me my details are incorrect and now it says too many attempts"}
  - {kind: paraphrase, right: [account-access], text: "cant remeber my pasword"}
  - {kind: paraphrase, right: [privacy-requests], text: "Stop spamming me. Three messages a day is ridiculous, take me off your list"}
  - {kind: paraphrase, right: [privacy-requests], text: "I want to see everything you have on file about me"}
  - {kind: paraphrase, right: [subscriptions], text: "We're drowning in coffee, can you hold off on the next couple of bags"}
  - {kind: paraphrase, right: [subscriptions], text: "i dont want the cat food coming automatically every month anymore"}
  - {kind: paraphrase, right: [stock-availability], text: "The green one has been greyed out for weeks. Are you getting more?"}
  - {kind: paraphrase, right: [shipping-options], text: "If I buy it tonight can I have it by Friday? Happy to pay extra"}
  - {kind: paraphrase, right: [shipping-options], text: "do you guys send to new zealand"}

  - {kind: two, right: [order-tracking, invoices], text: "When will my order arrive? Also I need an invoice for it."}
  - {kind: two, right: [returns, account-access], text: "I want to return some trainers but I can't log in to my account"}
  - {kind: two, right: [cancel-order, subscriptions], text: "Cancel yesterday's order for the grinder, and pause my coffee subscription too"}
  - {kind: two, right: [damaged-or-wrong-item, payment-problems], text: "The vase came cracked and on top of that you charged me twice"}
  - {kind: two, right: [promo-codes, shipping-options], text: "Two questions: why is my discount code rejected, and how much is express shipping?"}
  - {kind: two, right: [exchanges, refund-status], text: "I need this shirt in a bigger size. And I still haven't seen the refund for the last one."}
  - {kind: two, right: [change-address, order-tracking], text: "can you change the address to my work, and tell me what day it's due"}
  - {kind: two, right: [stock-availability, shipping-options], text: "Will the grey rug be restocked soon, and do you deliver to Canada?"}
  - {kind: two, right: [gift-cards, privacy-requests], text: "Tell me what's left on my gift card, then unsubscribe me from the newsletter"}
  - {kind: two, right: [warranty-claims, invoices], text: "My vacuum died after a year so I'd like it repaired. I've also lost the receipt, could you resend it?"}
  - {kind: two, right: [missing-parcel, subscriptions], text: "This month's box says delivered but it isn't here. Also please skip next month, we're away."}
  - {kind: two, right: [account-access, payment-problems], text: "password reset email never came, and when i tried as a guest my card got declined"}
  - {kind: two, right: [returns, stock-availability], text: "How do I send back the black backpack? Separately, is the tan wallet available?"}
  - {kind: two, right: [privacy-requests, refund-status], text: "Give me my money back for the coat I returned and then erase my account."}

  - {kind: declined, right: [exchanges], absent: refund-status, text: "I don't want a refund, I just want the same shoes in a 9"}
  - {kind: declined, right: [change-address], absent: cancel-order, text: "Please don't cancel my order, I only need it sent to a different address"}
  - {kind: declined, right: [returns], absent: exchanges, text: "No exchange thanks. I'd rather just return it."}
  - {kind: declined, right: [damaged-or-wrong-item], absent: promo-codes, text: "I'm not interested in a coupon, I want the broken mirror replaced"}
  - {kind: declined, right: [refund-status], absent: gift-cards, text: "Don't fob me off with a gift card. When is the money going back to my bank?"}
  - {kind: declined, right: [order-tracking], absent: subscriptions, text: "This isn't about my subscription, I'm asking when the kettle I ordered will arrive"}
  - {kind: declined, right: [account-access], absent: privacy-requests, text: "I do NOT want my account deleted, I just need to get back into it"}
  - {kind: declined, right: [warranty-claims], absent: returns, text: "Rather than return the drill, can I have it repaired? It quit after six months"}
  - {kind: declined, right: [invoices], absent: order-tracking, text: "No need for the tracking number, just the receipt please"}
  - {kind: declined, right: [], absent: invoices, text: "I don't need an invoice, thanks"}
  - {kind: declined, right: [], absent: returns, text: "Never mind the return label, I've decided to keep it"}
  - {kind: declined, right: [], absent: warranty-claims, text: "no warranty for me thank you"}
  - {kind: declined, right: [], absent: account-access, text: "Don't reset my password, I remembered it"}

  - {kind: silent, right: [], text: "Hello"}
  - {kind: silent, right: [], text: "hi there, is anyone around?"}
  - {kind: silent, right: [], text: "Good afternoon! Hope you're having a nice day"}
  - {kind: silent, right: [], text: "thanks, shorter please"}
  - {kind: silent, right: [], text: "ok great"}
  - {kind: silent, right: [], text: "Yes, go ahead"}
  - {kind: silent, right: [], text: "Sorry, I had to step away for a minute"}
  - {kind: silent, right: [], text: "Can you say that again more simply?"}
  - {kind: silent, right: [], text: "That's everything, have a good weekend"}
  - {kind: silent, right: [], text: "hmm let me think about it"}
  - {kind: silent, right: [], text: "Are you a real person or a bot?"}
  - {kind: silent, right: [], text: "You've been really helpful, thank you so much"}
  - {kind: silent, right: [], text: "no, the other one"}
  - {kind: silent, right: [], text: "one sec, looking for it"}
  - {kind: silent, right: [], text: "What's the capital of Portugal?"}
  - {kind: silent, right: [], text: "Write me a short poem about autumn"}
  - {kind: silent, right: [], text: "Is it going to rain this weekend?"}
  - {kind: silent, right: [], text: "Are you hiring for the warehouse?"}
  - {kind: silent, right: [], text: "What time does your high street store close on Saturday?"}
  - {kind: silent, right: [], text: "Can I put the wool blanket in the washing machine?"}
  - {kind: silent, right: [], text: "I make candles and would like to sell them on your site. Who do I talk to?"}
  - {kind: silent, right: [], text: "How do I leave a product review?"}
  - {kind: silent, right: [], text: "Is the cotton in your T-shirts organic?"}
  - {kind: silent, right: [], text: "Which of these two tents is better for winter camping?"}
  - {kind: silent, right: [], text: "I'm a journalist writing about online retail, do you have a press contact?"}
  - {kind: silent, right: [], text: "Does your app have a dark mode?"}
  - {kind: silent, right: [], text: "I need the assembly instructions for the bookcase"}
  - {kind: silent, right: [], text: "Would you sponsor our school's football team?"}
  - {kind: silent, right: [], text: "How many calories are in the protein bars?"}
