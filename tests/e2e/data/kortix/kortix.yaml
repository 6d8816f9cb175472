kortix_version: 1
sandboxes: not allowed by the schema
project:
  name: shop
env:
  required: [DEPLOY_KEY]
  optional: [MAIL_KEY]
agents:
  - name: deployer
    env: [DEPLOY_KEY]
triggers:
  - slug: new_order
    type: webhook
    agent: deployer
    secret_env: HOOK_SECRET
    enabled: on
    session_mode: reuse
    prompt: |-
      Order {{ body.order.id }} for the café:
      {{ body.note }}
  - slug: launch
    type: cron
    agent: stranger
    run_at: 2020-01-01T09:00:00
    timezone: Europe/Paris
    prompt: Launch at {{ cron.scheduled_for }}
  - slug: digest
    type: cron
    cron: "* * * * * *"
    prompt: Digest by {{ cron.schedule }}
  - slug: unfinished
    enabled: no
connectors:
  - provider: 7
    weight: .nan
