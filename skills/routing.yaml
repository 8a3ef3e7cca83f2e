# Routing cases for the starter library. They are model-written and model-labelled.
# Run them with: promptkit eval
- query: optimize this slow PostgreSQL query and suggest indexes
  skills: [sql-tuning]
  not_skills: [database-migrations]
- query: the orders page does a sequential scan and takes nine seconds
  skills: [sql-tuning]
- query: add a NOT NULL column to a huge table without downtime
  skills: [database-migrations, sql-tuning]
- query: review my pull request for security problems
  skills: [code-review, security-review]
  agent: reviewer
- query: is this login handler open to SQL injection?
  skills: [security-review]
- query: my app crashes with a stack trace on startup
  skills: [debugging]
- query: write unit tests for the invoice parser
  skills: [writing-tests]
- query: squash my last three commits and rebase onto main
  skills: [git-workflow]
- query: design REST endpoints with pagination for our orders
  skills: [api-design]
- query: my Docker image is 2 GB, how do I shrink it?
  skills: [dockerfile]
- query: 帮我润色这份中文技术文档
  skills: [chinese-tech-writing]
- query: trace how a request flows through this codebase
  agent: explorer
- query: design the architecture for a notification feature and pick one approach
  agent: architect
- query: what does the official documentation say about this option? cite sources
  agent: researcher
- query: verify that the finished work meets the acceptance criteria
  agent: validator
- conversation:
    - user: why is this SQL join so slow?
    - assistant: It needs an index. Shall I write it?
    - user: yes, do that
  skills: [sql-tuning]
- query: good morning!
  nothing: true
  agent: none
- query: what is the capital of France?
  nothing: true
  agent: none
- query: write a haiku about autumn
  nothing: true
- query: 今天天气怎么样？
  nothing: true
