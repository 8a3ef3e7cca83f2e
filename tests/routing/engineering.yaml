# The skills of a software team, and what its engineers ask. Model-written and model-labelled.
# tests/matching/test_routing_set.py explains the kinds and the labels.
# Never reword a request or a skill to suit the matcher.

skills:
  - name: query-tuning
    description: Diagnose and speed up slow SQL queries in PostgreSQL and MySQL. Covers execution plans, index design and N+1 patterns from ORMs.
    triggers: [explain analyze, slow query]
    body: >-
      Get the real statement and its execution plan with timings and buffers before proposing
      anything. Compare estimated and actual row counts; a large gap means stale statistics. Look for
      sequential scans of big tables, sorts that spill to disk and nested loops over many rows. Put
      equality columns first in a composite index and the range column last. A function around a
      column hides it from the index. Replace deep OFFSET pagination with a keyset. When an ORM
      issues one select for each row, load the relation eagerly. Every index slows writes, so check
      for unused ones. Measure again on data of production size and report both timings.

  - name: schema-migrations
    description: Plan database schema changes that run without downtime, such as adding, renaming or dropping columns and backfilling large tables.
    triggers: [alembic, flyway]
    body: >-
      Use expand and contract. First add the new structure so that old code still works, then write to
      both, backfill, switch reads, and remove the old structure in a later release. Set a short lock
      timeout so that a blocked ALTER TABLE fails and does not queue all traffic behind it. Build
      indexes concurrently. Add constraints as not valid and validate them separately. Backfill in
      batches of a few thousand rows, pausing between them and watching replication lag. Keep data
      changes out of the migration that changes the schema. Each migration needs a tested way back.
      Never edit one that has already run in a shared environment.

  - name: backup-restore
    description: Set up database backups and recover lost data, including point-in-time recovery and restore drills.
    body: >-
      Agree first on how much data may be lost and how long recovery may take. Take a nightly base
      backup and archive the write-ahead log continuously. Keep an encrypted copy in another region
      and another account, with a retention lock. A replica is not a backup, because it repeats a
      mistaken delete at once. To recover, restore into a fresh instance at a moment just before the
      damage, verify it, and copy the missing rows across. Never restore over the only copy. Run a
      drill every quarter and record its duration. Alert when the newest snapshot is more than a day
      old or is much smaller than usual.

  - name: docker-images
    description: Write Dockerfiles that build quickly and produce small, secure images. Use for multi-stage builds, layer caching and base image choices.
    triggers: [dockerfile]
    body: >-
      Start from a slim base pinned by digest. Compile in one stage and copy only the result into the
      final stage, so that compilers and headers stay behind. Order instructions from least to most
      often changed: copy the lock file and install dependencies before copying the source. Add a
      .dockerignore that leaves out version control, local environments and build output. Clean the
      package manager's lists in the same layer that made them. Run as a user other than root. Use
      the exec form of ENTRYPOINT so that the process receives signals. Pass credentials with secret
      mounts, never build arguments. Use buildx when the container must run on both arm64 and amd64.

  - name: kubernetes-debugging
    description: Troubleshoot Kubernetes workloads that crash, stay pending or receive no traffic. Covers probes, resource limits, services and ingress.
    triggers: [kubectl, CrashLoopBackOff, k8s]
    body: >-
      Describe the pod and read its events first, then the logs of the previous container. Exit code
      137 means that it was killed, usually for passing its memory limit. A pending pod has requests
      that no node can meet, a taint it does not tolerate or an unbound volume claim. ImagePullBackOff
      points to a wrong tag or missing registry credentials. A liveness probe that fires during
      startup causes endless restarts; add a startup probe. If a service has no endpoints, compare
      its selector with the pod's labels and check readiness. Test from inside the cluster before
      blaming the ingress. Make the fix in the manifest or Helm chart.

  - name: terraform
    description: Write and review Terraform for cloud infrastructure. Handles modules, remote state, imports and drift.
    triggers: [terraform, tfstate]
    body: >-
      Keep state in a remote backend with locking, one state for each environment. Pin provider and
      module versions. Always read the plan before applying, and stop at anything that will be
      destroyed or replaced. Use moved blocks when renaming a resource, and import blocks to adopt
      one that was made in the console. Prefer for_each to count, so that removing an element does not
      shift the others. Protect databases and buckets with prevent_destroy. Keep modules small, with
      typed variables and documented outputs. Run a scheduled plan to detect drift. Release a stuck
      lock only after confirming that no other apply is running. State holds sensitive values, so
      restrict who can read it.

  - name: ci-pipelines
    description: Create, fix and speed up continuous integration pipelines in GitHub Actions or GitLab CI.
    triggers: [github actions, pipeline]
    body: >-
      Run the cheapest checks first, so that a lint error fails in a minute. Cache dependencies under a
      key made from the lock file. Split long suites across parallel jobs, and use a matrix for
      operating systems and language versions. Cancel runs that a newer push has superseded. In a
      monorepo, filter by path so that only affected packages build. Keep logic in scripts that also
      run locally, and keep the workflow file thin. Pin third-party actions to a commit and give the
      token the least permissions it needs. Pull requests from forks get no secrets. Upload reports
      as artifacts, and give every job a timeout so that runners are freed.

  - name: git-recovery
    description: Get out of trouble in Git. Undo commits, resolve merge conflicts, repair a bad rebase and recover lost branches.
    triggers: [git, reflog]
    examples:
      - I committed to the wrong branch
      - Undo my last commit but keep the changes
      - I force pushed over a teammate's work
    body: >-
      Look before acting: check the status and the recent history, and make a backup branch. Almost
      anything that was ever committed can be found in the reflog for ninety days. For history that
      others have pulled, add a revert and do not rewrite. For local history, use a soft reset or an
      interactive rebase. Move a commit with cherry-pick. In a conflict, read both sides and the
      common ancestor, then run the tests before continuing. A merge or rebase in progress can always
      be aborted. Push with force-with-lease and never plain force. A detached HEAD only needs a
      branch name. Warn before any command that discards uncommitted work.

  - name: code-review
    description: Review a pull request or diff for correctness, readability and missing tests, and write constructive comments.
    triggers: [review]
    body: >-
      Read the description first, and check that the change does what it claims and nothing else.
      Follow the data through the main path, then through errors, empty input and concurrent calls.
      Ask whether the tests would fail if the change were wrong. Look at names and structure only
      after behaviour. Leave formatting to the tools. Label each comment as blocking, a suggestion or
      a question, and give the reason along with a concrete alternative. Comment on the code and not
      on its author. If the diff is more than about four hundred lines, propose a way to split it.
      Finish with a clear verdict on whether it is ready to merge.

  - name: flaky-tests
    description: Find and fix tests that fail intermittently. Use when a test passes locally but not in CI, or depends on timing or order.
    triggers: [flaky]
    body: >-
      Reproduce first: run the test a few hundred times, alone, in random order and under load, and
      record the seed. A failure only in company means shared state, such as a global, a database row
      or a temporary file that an earlier test left behind. A failure only under load means a race;
      replace each sleep with a wait for the condition. Freeze the clock and fix the time zone. Do not
      rely on the order of sets or of unsorted results. Replace real network calls with a local fake.
      Automatic retries hide real bugs, so quarantine the test with an owner and a deadline. Prove the
      fix with the same loop.

  - name: unit-testing
    description: Write unit tests for new or untested code with pytest or Jest, including fixtures, mocks and edge cases.
    triggers: [test, coverage]
    body: >-
      Test behaviour through the public interface, so that a refactoring breaks nothing. Give each test
      one reason to fail and a name that states the expectation. Cover the ordinary case, the
      boundaries, empty input and each error that callers can see. Put similar cases in a parametrized
      table. Build data with small factories and keep fixtures close to where they are used. Mock only
      what you do not own, such as the clock, the network and payment providers. For a bug, write the
      failing test before the fix. Coverage shows what never ran, and says nothing about the quality
      of the assertions. Break the code on purpose to see a test fail.

  - name: incident-response
    description: Coordinate a live production outage. Assess severity, assign roles, mitigate first and keep stakeholders informed.
    triggers: [sev1, outage]
    examples:
      - The site is down
      - Customers are getting errors right now
      - I just got paged and don't know where to start
    body: >-
      Declare the incident early and open one channel for it. Name a commander, who coordinates and does
      not debug, and someone to handle communication. Establish who is affected, how badly and since
      when. Ask what changed: a deploy, a flag, a configuration or a provider. Restore service before
      looking for the cause, by rolling back, failing over or shedding load. Make one change at a time
      and note it with a timestamp. Update the status page within fifteen minutes and then every half
      hour, even when nothing is new. Escalate when stuck. Hand over after four hours. Close only when
      the graphs have stayed normal for a while.

  - name: postmortems
    description: Write a blameless postmortem after an incident, with a timeline, contributing causes and action items.
    triggers: [postmortem, RCA]
    body: >-
      Draft it within three days, while people remember. Open with a summary that an executive can read
      in a minute: what happened, how long it lasted and who was affected. Build the timeline from
      chat and logs, in UTC, marking when the problem began, was detected and was mitigated. Ask why
      each decision made sense at the time. There is rarely a single root cause, and human error is
      never one. Record what went well and where the team was lucky. Each action item needs an owner,
      a date and a ticket; prefer a few that remove a class of failure. Share the lessons widely, and
      write a shorter version for customers.

  - name: monitoring-alerts
    description: Design metrics, dashboards and alerts with Prometheus and Grafana. Define SLOs and reduce alert noise.
    triggers: [promql, grafana]
    body: >-
      Measure rate, errors and duration for each service, and saturation for each resource. Record
      latency in histograms and show percentiles, since averages hide the tail. Keep user ids and
      other unbounded values out of labels. Define an objective from what users experience, and page
      on how fast the error budget burns. A page must be urgent and must have a runbook; anything else
      is a ticket. Require a condition to hold for some minutes before firing, and group related
      notifications. Each month, delete the alerts that nobody acted on. Alert on missing data too, and
      give scheduled jobs a heartbeat. Put the overview at the top of a dashboard and details below.

  - name: memory-leaks
    description: Track down memory leaks and high memory use in Python, Node.js and JVM services with heap snapshots and allocation profiles.
    body: >-
      Plot resident memory over several hours under steady load. A sawtooth is ordinary garbage
      collection, while a floor that keeps rising is a leak. Take two heap snapshots some minutes
      apart and compare them by retained size. Follow the references from the growing objects back to
      a root. The usual holders are caches without a bound, event listeners that are never removed,
      closures in timers and connections left open. Use tracemalloc in Python, the inspector in Node
      and a heap dump on the JVM. If the heap is flat while the process grows, suspect native
      extensions or fragmentation. Stream large files in chunks. A scheduled restart only buys time.

  - name: api-design
    description: Design consistent REST APIs. Covers resource naming, status codes, pagination, versioning and OpenAPI specifications.
    triggers: [openapi, api]
    body: >-
      Model resources as plural nouns and let the HTTP method carry the verb. Return 201 with a location
      for a creation, 202 for work that continues later, 409 for a conflict and 422 for invalid
      fields. Use one error format everywhere, with a stable code that clients can branch on. Paginate
      every list with an opaque cursor. Accept an idempotency key on any POST that a client may retry.
      Adding a field is safe; removing or renaming one is a breaking change that needs a new version
      and a deprecation period. Write the specification first and check the endpoints against it. Give
      timestamps in UTC and money in minor units.

  - name: authentication
    description: Implement login and sessions securely with OAuth 2.0, OpenID Connect, JWTs and password hashing. Use for single sign-on and token refresh.
    triggers: [oauth, jwt, sso]
    body: >-
      Prefer an established identity provider and library to code of your own. Use the authorization
      code flow with PKCE, check the state parameter and match redirect addresses exactly. Validate a
      token's signature, issuer, audience and expiry on every request. Keep access tokens short-lived
      and rotate refresh tokens on use. In a browser, hold the session in a cookie that is HttpOnly,
      Secure and SameSite, and keep it out of local storage. Hash passwords with Argon2id or bcrypt.
      Limit failed attempts, and give the same answer whether or not the user exists. Offer a second
      factor. Signing out or changing a password must revoke the sessions on the server too.

  - name: secrets-rotation
    description: Store, rotate and revoke credentials such as API keys and database passwords. Use when a secret has leaked or is hard-coded.
    triggers: [vault]
    body: >-
      Treat an exposed secret as compromised, however briefly it was visible. Revoke it first, issue a
      new one, and then read the provider's audit log for use you cannot explain. Removing it from the
      repository's history does not make it safe again. Keep secrets in a manager and deliver them at
      run time, never in source, images or shared env files. For rotation without interruption, let
      two credentials be valid at once, move every consumer, then disable the old one. Give each
      service its own, with the narrowest scope. Prefer short-lived workload identities to static keys.
      Add a scanner before each commit, and rotate whatever a departing colleague could read.

  - name: tls-certificates
    description: Issue, renew and debug TLS certificates, including Let's Encrypt automation, chain errors and mutual TLS.
    triggers: [certbot, ssl]
    body: >-
      Inspect what the server really presents with openssl s_client, giving the host name. Check the
      expiry date, the subject alternative names and the order of the chain. A site that works in a
      browser and fails in curl usually lacks its intermediate certificate. Automate renewal with ACME
      and reload the server afterwards. Wildcards need the DNS challenge, and the HTTP challenge needs
      port 80. Try changes against the staging authority to avoid rate limits. For internal services
      run a private authority and distribute its root; never turn verification off. A handshake failure
      can also mean that the two sides share no protocol version. Warn three weeks before anything
      expires.

  - name: dependency-upgrades
    description: Upgrade libraries and frameworks safely. Resolve version conflicts, work through breaking changes and patch vulnerable packages.
    triggers: [dependabot, CVE]
    body: >-
      Start from a passing build and a committed lock file. Read the release notes of every major version
      that you cross, and cross one at a time. Fix deprecation warnings on the old version first. Keep
      each large upgrade in its own change so that it can be reverted, and batch the small ones weekly.
      When the resolver fails, print the tree to find the two packages that disagree, and override a
      transitive pin only as a last resort. For a security advisory, check whether the affected code is
      reachable, then take the smallest patched version. Run the official codemods where they exist.
      Replace packages that are no longer maintained.

  - name: web-performance
    description: Make web pages load and respond faster. Improve Core Web Vitals, cut JavaScript bundle size and optimise images and fonts.
    triggers: [lighthouse, LCP]
    examples:
      - Our landing page takes six seconds to load
      - The bundle is too big
      - The layout shifts while the page loads
    body: >-
      Begin with field data from real visitors, then reproduce on a throttled mid-range phone. Find the
      largest element above the fold and make sure that the browser discovers it early. Serve images
      in modern formats at the displayed size, with width and height set, and lazy-load those below the
      fold. Split JavaScript by route, look through the bundle for heavy libraries and defer
      third-party scripts. Preload one or two fonts and let text show meanwhile. Break up long tasks
      on the main thread, and virtualise long lists. Compress static files and cache them on a CDN
      under hashed names. Set a size budget so that regressions are noticed.

  - name: release-notes
    description: Draft changelogs and release notes from merged changes, and choose the next semantic version number.
    triggers: [changelog, semver]
    body: >-
      List what was merged since the last tag, and drop whatever users cannot notice, such as
      refactorings and build changes. Group the rest under Added, Changed, Fixed and Removed. Put
      breaking changes first, each with the steps to adapt. Describe the effect for the reader in one
      sentence, and do not paste commit subjects. Raise the major number for an incompatible change,
      the minor for a feature and the patch for a fix. Mention deprecations with the version in which
      they will go. Credit outside contributors. For an app store or a customer announcement, pick the
      three most useful points and leave out the jargon. Date each entry, newest first.

requests:
  - {kind: plain, right: [query-tuning], text: "This Postgres query is slow, which index should I add?"}
  - {kind: plain, right: [schema-migrations], text: "How do I rename a column on a large table without downtime?"}
  - {kind: plain, right: [backup-restore], text: "Set up nightly database backups with point-in-time recovery"}
  - {kind: plain, right: [docker-images], text: "Convert this Dockerfile to a multi-stage build"}
  - {kind: plain, right: [kubernetes-debugging], text: "My pod is stuck in CrashLoopBackOff"}
  - {kind: plain, right: [terraform], text: "Import an existing bucket into Terraform state"}
  - {kind: plain, right: [ci-pipelines], text: "Speed up our GitHub Actions workflow"}
  - {kind: plain, right: [git-recovery], text: "Help me resolve merge conflicts after a rebase"}
  - {kind: plain, right: [code-review], text: "Please review this pull request"}
  - {kind: plain, right: [flaky-tests], text: "This test fails intermittently in CI but passes locally"}
  - {kind: plain, right: [unit-testing], text: "Write pytest unit tests for the date parser"}
  - {kind: plain, right: [incident-response], text: "We have a production outage, help me coordinate the response"}
  - {kind: plain, right: [postmortems], text: "Draft a blameless postmortem for Tuesday's incident"}
  - {kind: plain, right: [monitoring-alerts], text: "Define SLOs and Prometheus alerts for the checkout service"}
  - {kind: plain, right: [memory-leaks], text: "Find the memory leak in our Node.js service"}
  - {kind: plain, right: [api-design], text: "Design a REST API for bookings, with pagination"}
  - {kind: plain, right: [authentication], text: "Implement OAuth login with refresh tokens"}
  - {kind: plain, right: [secrets-rotation], text: "We need to rotate a leaked API key"}
  - {kind: plain, right: [tls-certificates], text: "Automate certificate renewal with Let's Encrypt"}
  - {kind: plain, right: [dependency-upgrades], text: "Upgrade Django to the next major version and deal with the breaking changes"}
  - {kind: plain, right: [web-performance], text: "Reduce our JavaScript bundle size"}
  - {kind: plain, right: [release-notes], text: "Write the release notes for 2.4"}

  - {kind: paraphrase, right: [query-tuning], text: "the orders report takes 40s now that we have 10M rows, it's just two joins and a group by"}
  - {kind: paraphrase, right: [query-tuning], text: "rails fires like 300 selects to render one list"}
  - {kind: paraphrase, right: [query-tuning], text: "postgress is ignoring my indx and scanning everything"}
  - {kind: paraphrase, right: [schema-migrations], text: "need to make user_id a bigint on a huge table and we can't take the app offline"}
  - {kind: paraphrase, right: [schema-migrations], text: "safest way to split full_name into two fields while prod keeps writing to it?"}
  - {kind: paraphrase, right: [backup-restore], text: "someone ran DELETE without a WHERE an hour ago. can we get the customers back"}
  - {kind: paraphrase, right: [backup-restore], text: "If the db server's disk died tonight I honestly don't know what we'd have left"}
  - {kind: paraphrase, right: [docker-images], text: "why is my container 2.3GB for a tiny flask app"}
  - {kind: paraphrase, right: [docker-images], text: "every time i touch one line of source, dokcer reinstalls all the npm packages"}
  - {kind: paraphrase, right: [kubernetes-debugging], text: "rolled out to the cluster and it just sits at 0/3 ready"}
  - {kind: paraphrase, right: [kubernetes-debugging], text: "kuberentes says no nodes available, insufficient cpu"}
  - {kind: paraphrase, right: [terraform], text: "I only renamed something in main.tf and now it wants to destroy the whole VPC"}
  - {kind: paraphrase, right: [terraform], text: "somebody clicked around in the AWS console and our infra code no longer matches reality"}
  - {kind: paraphrase, right: [ci-pipelines], text: "we wait 35 minutes for the green tick on every PR"}
  - {kind: paraphrase, right: [ci-pipelines], text: "I'd like the linter and the suite to run automatically whenever someone pushes"}
  - {kind: paraphrase, right: [git-recovery], text: "did reset --hard and my whole afternoon is gone"}
  - {kind: paraphrase, right: [git-recovery], text: "theres <<<<<<< HEAD all over my files after pulling"}
  - {kind: paraphrase, right: [code-review], text: "could you look over my patch before I send it to the team and tell me if anything's off"}
  - {kind: paraphrase, right: [code-review], text: "second pair of eyes on this PR?"}
  - {kind: paraphrase, right: [flaky-tests], text: "the signup spec goes red maybe one run in ten, rerun and it's fine"}
  - {kind: paraphrase, right: [flaky-tests], text: "test_export only breaks when it runs after the billing ones"}
  - {kind: paraphrase, right: [unit-testing], text: "nothing checks this function at all, can you add some cases so I can refactor it safely"}
  - {kind: paraphrase, right: [unit-testing], text: "how do i fake the stripe client in jset"}
  - {kind: paraphrase, right: [incident-response], text: "everything is 502ing and support is getting flooded, what do we do first"}
  - {kind: paraphrase, right: [incident-response], text: "prod is on fire, nobody can check out and the CEO is asking for updates"}
  - {kind: paraphrase, right: [postmortems], text: "Management wants a write-up of why we went down last week and how we'll stop it happening again"}
  - {kind: paraphrase, right: [postmortems], text: "help with the post mortem doc, i dont want it to point fingers"}
  - {kind: paraphrase, right: [monitoring-alerts], text: "on-call gets woken five times a night for stuff that fixes itself"}
  - {kind: paraphrase, right: [monitoring-alerts], text: "I want a graph of p99 per endpoint and a ping in Slack when it gets bad"}
  - {kind: paraphrase, right: [memory-leaks], text: "the worker starts at 200MB and is at 6 gigs by morning"}
  - {kind: paraphrase, right: [memory-leaks], text: "RAM keeps creeping up until java throws OutOfMemoryError"}
  - {kind: paraphrase, right: [api-design], text: "should archiving a project be a PUT, a PATCH or its own route?"}
  - {kind: paraphrase, right: [api-design], text: "how do we change the shape of the JSON response without breaking old mobile clients"}
  - {kind: paraphrase, right: [authentication], text: "we want a \"continue with Google\" button on our app"}
  - {kind: paraphrase, right: [authentication], text: "users get kicked out every 15 minutes and have to type their pasword again"}
  - {kind: paraphrase, right: [secrets-rotation], text: "accidentally pushed our .env with the AWS creds to a public repo"}
  - {kind: paraphrase, right: [tls-certificates], text: "Chrome shows \"your connection is not private\" on our domain since this morning"}
  - {kind: paraphrase, right: [tls-certificates], text: "https works in firefox but python says unable to get local issuer"}
  - {kind: paraphrase, right: [dependency-upgrades], text: "we're three years behind on React and I'm scared to bump it"}
  - {kind: paraphrase, right: [dependency-upgrades], text: "npm audit is screaming about 14 criticals"}
  - {kind: paraphrase, right: [web-performance], text: "on a phone the homepage is blank for ages and then everything jumps around"}
  - {kind: paraphrase, right: [release-notes], text: "turn these 30 commits into a \"what's new\" blurb for customers"}

  - {kind: two, right: [query-tuning, docker-images], text: "Tune the slow search query, and also shrink the Docker image"}
  - {kind: two, right: [unit-testing, release-notes], text: "Add unit tests for the new exporter and update the changelog"}
  - {kind: two, right: [secrets-rotation, git-recovery], text: "I committed a database password. I need to rotate it and undo the commit."}
  - {kind: two, right: [postmortems, monitoring-alerts], text: "Write up the postmortem, then propose alerts that would have caught it sooner"}
  - {kind: two, right: [kubernetes-debugging, tls-certificates], text: "the pods keep restarting and separately our cert expires on friday"}
  - {kind: two, right: [api-design, authentication], text: "Sketch the REST endpoints for invoices and work out how login with JWTs should go"}
  - {kind: two, right: [flaky-tests, ci-pipelines], text: "Our CI takes forever and needs caching, plus a couple of tests fail at random"}
  - {kind: two, right: [backup-restore, schema-migrations], text: "Take a backup we can restore from, then drop the legacy columns without locking the table"}
  - {kind: two, right: [dependency-upgrades, web-performance], text: "bump all our outdated packages and find out why the page loads so slowly"}
  - {kind: two, right: [terraform, code-review], text: "Write a Terraform module for the queue. After that, look over my colleague's diff of the Python consumer."}
  - {kind: two, right: [memory-leaks, monitoring-alerts], text: "Heap keeps growing in the JVM service, find out why. I'd also like a Grafana dashboard for it."}
  - {kind: two, right: [incident-response, backup-restore], text: "We're down right now and the users table is gone. Who do I tell, and how do we recover the data?"}
  - {kind: two, right: [docker-images, ci-pipelines], text: "containerise this app and set up GitLab to build it on each merge"}
  - {kind: two, right: [git-recovery, release-notes], text: "i deleted the release branch by accident, get it back and then tell me if this should be 1.9 or 2.0"}

  - {kind: declined, right: [query-tuning], absent: schema-migrations, text: "No schema changes or migrations allowed, just make this SQL faster"}
  - {kind: declined, right: [docker-images], absent: kubernetes-debugging, text: "We don't use Kubernetes, I only need a small Docker image"}
  - {kind: declined, right: [code-review], absent: unit-testing, text: "Don't write any unit tests, just review the diff"}
  - {kind: declined, right: [incident-response], absent: postmortems, text: "The postmortem can wait, production is still down and I need to mitigate"}
  - {kind: declined, right: [tls-certificates], absent: terraform, text: "Renew the TLS certificate by hand, without Terraform"}
  - {kind: declined, right: [dependency-upgrades], absent: release-notes, text: "Skip the changelog and upgrade the vulnerable packages"}
  - {kind: declined, right: [api-design], absent: authentication, text: "Leave OAuth out for now. What should the resources and status codes look like?"}
  - {kind: declined, right: [web-performance], absent: query-tuning, text: "It's not a slow query, I checked. The page itself is heavy with images and fonts."}
  - {kind: declined, right: [flaky-tests], absent: ci-pipelines, text: "Instead of touching the GitHub Actions config, work out why this test is timing dependent"}
  - {kind: declined, right: [], absent: code-review, text: "no need to review the pull request, it's already merged"}
  - {kind: declined, right: [], absent: monitoring-alerts, text: "Forget the Grafana dashboard, we won't be needing it"}
  - {kind: declined, right: [], absent: git-recovery, text: "please don't do anything with git"}
  - {kind: declined, right: [], absent: backup-restore, text: "I'm not asking for backups"}

  - {kind: silent, right: [], text: "morning!"}
  - {kind: silent, right: [], text: "thanks, shorter please"}
  - {kind: silent, right: [], text: "ok that worked"}
  - {kind: silent, right: [], text: "continue"}
  - {kind: silent, right: [], text: "Can you explain that last part again?"}
  - {kind: silent, right: [], text: "Sorry, wrong window"}
  - {kind: silent, right: [], text: "yes do the second option"}
  - {kind: silent, right: [], text: "Put that in a table"}
  - {kind: silent, right: [], text: "hmm, not quite what I meant"}
  - {kind: silent, right: [], text: "Nice one, I'll try it after lunch and let you know"}
  - {kind: silent, right: [], text: "what model are you?"}
  - {kind: silent, right: [], text: "brb, standup"}
  - {kind: silent, right: [], text: "Same thing but less formal"}
  - {kind: silent, right: [], text: "Suggest a quick dinner with eggs and rice"}
  - {kind: silent, right: [], text: "I have my driving test on Monday, any tips for the nerves?"}
  - {kind: silent, right: [], text: "What should I say in my annual performance review?"}
  - {kind: silent, right: [], text: "How high is the pole vault world record?"}
  - {kind: silent, right: [], text: "How long is the flight from London to Tokyo?"}
  - {kind: silent, right: [], text: "Write a regex that matches UK postcodes"}
  - {kind: silent, right: [], text: "How do I center a div?"}
  - {kind: silent, right: [], text: "Explain lifetimes in Rust"}
  - {kind: silent, right: [], text: "Implement binary search in Go"}
  - {kind: silent, right: [], text: "My model overfits after three epochs, should I add dropout?"}
  - {kind: silent, right: [], text: "Write a job description for a senior backend engineer"}
  - {kind: silent, right: [], text: "How do I pivot a pandas dataframe by month?"}
  - {kind: silent, right: [], text: "Set up push notifications in our iOS app"}
  - {kind: silent, right: [], text: "Which laptop should I get for development?"}
  - {kind: silent, right: [], text: "Help me estimate the stories for next sprint"}
  - {kind: silent, right: [], text: "Translate the settings screen's strings into Italian"}
