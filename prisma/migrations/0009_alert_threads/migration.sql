-- A channel outlives its deletion until its incidents are closed, and a pause is no longer a claim.
ALTER TABLE "alert_channels"
  ALTER COLUMN "name" DROP NOT NULL,
  ADD COLUMN "successor_id" TEXT,
  ADD COLUMN "paused_until" TIMESTAMPTZ(3),
  ADD COLUMN "promising_at" TIMESTAMPTZ(3);

UPDATE alert_channels SET paused_until = busy_until, busy_until = NULL
WHERE busy_until > now() + interval '30 seconds';

UPDATE alert_channels SET promising_at = (last_attempt->>'at')::timestamptz
WHERE (last_attempt->'ok')::boolean;

-- A silence finds its rule again when that is brought back.
ALTER TABLE "alert_silences" ADD COLUMN "deleted_rule_name" TEXT;

UPDATE alert_silences s SET deleted_rule_name = (
  SELECT record->'rule'->>'name' FROM alerts WHERE rule_id = s.rule_id ORDER BY seq DESC LIMIT 1)
WHERE rule_id NOT IN (SELECT id FROM alert_rules);

UPDATE alert_deliveries SET notice = notice || jsonb_build_object(
  'formerRules', '[]'::jsonb,
  'silenced', 0,
  'recovered', notice @> '{"resolvedAlerts": [{"resolution": "recovered"}]}');

-- A thread lists what its channel was told, and outlives its rule until its end is delivered.
ALTER TABLE "alert_threads"
  DROP CONSTRAINT "alert_threads_rule_id_fkey",
  DROP COLUMN "renewed_at",
  ADD COLUMN "told" JSONB,
  ADD COLUMN "revision" TEXT,
  ADD COLUMN "message_id" TEXT;

CREATE TEMPORARY TABLE latest_messages AS
SELECT DISTINCT ON (channel_id, "group")
       id, channel_id, rule_id, coalesce(policy, '') AS policy, state, notice, created_at
FROM alert_deliveries WHERE rule_id IS NOT NULL
ORDER BY channel_id, "group", created_at DESC, id DESC;

-- It was told of the alerts that were firing when it was last sent a message.
UPDATE alert_threads t SET
  revision = gen_random_uuid(),
  message_id = CASE WHEN NOT t.outdated THEN m.id END,
  told = jsonb_build_object(
    'heading', coalesce(m.notice->'rule', jsonb_build_object(
      'id', r.id, 'name', r.name, 'kind', r.condition->'kind', 'severity', r.condition->'severity')),
    'isOpen', true,
    'alerts', (
      SELECT coalesce(jsonb_object_agg(a.id, CASE
               WHEN NOT (a.record->'audible')::boolean THEN 'silenced'
               WHEN a.state = 'no-data' THEN 'no-data'
               ELSE 'firing' END), '{}')
      FROM alerts a
      WHERE a.rule_id = t.rule_id AND coalesce(a.policy, '') = t.policy
        AND to_timestamp((a.record->>'firedAtMs')::float8 / 1000)::timestamptz(3) <= t.sent_at
        AND (a.resolved_at IS NULL OR a.resolved_at > t.sent_at)),
    'endedIds', '[]'::jsonb,
    'formerHeadings', '[]'::jsonb)
FROM alert_threads self
JOIN alert_rules r ON r.id = self.rule_id
LEFT JOIN latest_messages m USING (rule_id, policy, channel_id)
WHERE (self.rule_id, self.policy, self.channel_id) = (t.rule_id, t.policy, t.channel_id);

ALTER TABLE "alert_threads" DROP COLUMN "outdated";

-- A thread used to be deleted as soon as its end was queued.
INSERT INTO alert_threads (rule_id, policy, channel_id, since, sent_at, revision, message_id, told)
SELECT rule_id, policy, channel_id, (notice->>'since')::timestamptz, created_at, gen_random_uuid(), id,
  jsonb_build_object(
    'heading', notice->'rule',
    'isOpen', false,
    'alerts', '{}'::jsonb,
    'endedIds', (
      SELECT coalesce(jsonb_agg(a.id), '[]') FROM alerts a
      WHERE a.rule_id = m.rule_id AND coalesce(a.policy, '') = m.policy
        AND a.resolved_at BETWEEN (m.notice->>'since')::timestamptz AND m.created_at),
    'formerHeadings', '[]'::jsonb)
FROM latest_messages m
WHERE notice->>'event' = 'resolved' AND state IN ('pending', 'failed')
ON CONFLICT DO NOTHING;

DROP TABLE latest_messages;

ALTER TABLE "alert_threads"
  ALTER COLUMN "told" SET NOT NULL,
  ALTER COLUMN "revision" SET NOT NULL,
  ADD CONSTRAINT "alert_threads_message_id_fkey" FOREIGN KEY ("message_id") REFERENCES "alert_deliveries"("id") ON DELETE SET NULL ON UPDATE CASCADE;

CREATE INDEX "alert_threads_message_id_idx" ON "alert_threads"("message_id");
