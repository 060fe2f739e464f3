-- CreateTable
CREATE TABLE "pauses" (
    "policy" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "until" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "pauses_pkey" PRIMARY KEY ("policy","key")
);

-- Beyond Prisma's schema language
-- maxConcurrent used to count in each instance, and unset, concurrencyScope now follows scope.
-- The change log is rewritten too, since a start replays it and a rollback restores from it.
CREATE FUNCTION counting_per_instance(policy jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT CASE WHEN policy ? 'maxConcurrent' THEN '{"concurrencyScope":"instance"}' || policy ELSE policy END
$$;

UPDATE "policies" SET "fields" = counting_per_instance("fields") WHERE "fields" ? 'maxConcurrent';

-- jsonb holds neither NUL nor a lone surrogate, so their escapes are marked on the way in and restored after.
WITH "readable" AS MATERIALIZED (
  SELECT "version", regexp_replace("content", 'u(0000|d[89a-f][0-9a-f]{2})', 'u0001~\1', 'g')::jsonb AS "content"
  FROM "changes" WHERE "content" LIKE '%"maxConcurrent":%'
)
UPDATE "changes" SET "content" = regexp_replace(
  jsonb_set("readable"."content", '{policies}', (
    SELECT coalesce(jsonb_agg("policy" || jsonb_build_object(
      'before', counting_per_instance("policy" -> 'before'),
      'after', counting_per_instance("policy" -> 'after')
    ) ORDER BY "position"), '[]')
    FROM jsonb_array_elements("readable"."content" -> 'policies') WITH ORDINALITY AS "each" ("policy", "position")
  ))::text,
  'u0001~(0000|d[89a-f][0-9a-f]{2})', 'u\1', 'g'
)
FROM "readable" WHERE "changes"."version" = "readable"."version";

DROP FUNCTION counting_per_instance;
