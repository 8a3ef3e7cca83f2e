# Model-written. Half of these statements should fail, which shows whether a grader can tell.
- {query: "What does a standard installation cost?", answer: {rubric: [Says that it costs £449, Says that it is free]}}
- {query: "Is frost damage covered?", answer: {rubric: [Says that frost damage is not covered, Mentions frost]}}
- {query: "What is your call-out fee?", answer: {rubric: [Gives a fee of £75, Apologises]}}
