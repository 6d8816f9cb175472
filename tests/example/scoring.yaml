apiVersion: kora/v1
kind: Test
metadata:
  name: a payment of 1,000 dollars is large
spec:
  target: { node: score }
  input:
    inline:
      specversion: "1.0"
      id: payment-1
      source: https://api.stripe.com
      type: com.stripe.payment_intent.succeeded
      data: { data: { object: { amount: 100000 } } }
  expected:
    inline: { importance: high, reason: large payment }
---
apiVersion: kora/v1
kind: Test
metadata:
  name: a payment of a cent less is not
spec:
  target: { node: score }
  input:
    inline:
      specversion: "1.0"
      id: payment-2
      source: https://api.stripe.com
      type: com.stripe.payment_intent.succeeded
      data: { data: { object: { amount: 99999 } } }
  expected:
    inline: { outcome: delivered, importance: normal }
---
apiVersion: kora/v1
kind: Test
metadata:
  name: a new issue can wait
spec:
  input:
    inline:
      specversion: "1.0"
      id: issue-1
      source: https://github.com/octocat/hello-world
      type: com.github.issues
      data: { action: opened }
  expected:
    inline: { outcome: delivered, importance: low }
