ALTER TABLE "statements" ADD COLUMN "erased_calls" BIGINT;
