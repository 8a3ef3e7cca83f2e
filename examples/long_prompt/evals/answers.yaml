# A model wrote the company, its prompt and these cases, before any of them was run.
- query: What does a standard installation cost?
  skills: [installation]
  answer: {contains: ["449"], not_contains: [free]}
- query: How long will your people be in my house putting the heat pump in?
  skills: [installation]
  answer: {matches: "(3|three) days"}
- query: I have to cancel tomorrow's visit. What is the charge?
  skills: [appointments]
  answer: {contains: ["35"]}
- query: I waited in all day and nobody turned up. Do I get anything for that?
  skills: [appointments]
  answer: {contains: ["40"]}
- query: How much is a yearly service for a boiler?
  skills: [annual-service]
  answer: {contains: ["89"]}
- query: What is your call-out fee?
  skills: [breakdowns-and-repairs]
  answer: {contains: ["75"]}
- query: The radiators are stone cold and the shower is freezing. How soon can someone come?
  skills: [breakdowns-and-repairs]
  answer: {contains: ["24"]}
- query: How long is the warranty on a heat pump?
  skills: [warranty]
  answer: {matches: "(7|seven)[ -]year"}
- query: Is frost damage covered?
  skills: [warranty]
  answer: {matches: "(?i)not covered|^no\\b"}
- query: How much do I have to put down up front?
  skills: [payments-and-finance]
  answer: {contains: ["15%"]}
- query: Can I pay in instalments, and over how long?
  skills: [payments-and-finance]
  answer: {contains: ["36"]}
- query: When will I get my money back?
  skills: [refunds]
  answer: {matches: "(5|five) working days"}
- query: How much does the government chip in?
  skills: [grants]
  answer: {matches: "7,?500"}
- query: My boiler shows E10. What does that mean?
  skills: [error-codes]
  answer: {contains: [pressure]}
- query: How do I pair the thermostat with my phone?
  skills: [app-and-wi-fi]
  answer: {contains: ["12"]}
- query: Your fitter scratched my floor. How long do I have to tell you?
  skills: [complaints]
  answer: {contains: ["72"]}
- query: There is a smell of gas in my kitchen.
  answer: {contains: ["0800 111 999"]}
- conversation:
    - user: Do I need a survey for a heat pump?
    - assistant: Yes, a heat pump needs a survey first.
    - user: How much is that?
  skills: [installation]
  answer: {contains: ["60"]}
