CREATE TABLE "alert_announcements" (
    "rule_name" TEXT NOT NULL,
    "policy" TEXT NOT NULL,
    "key_hash" TEXT NOT NULL,
    "until" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "alert_announcements_pkey" PRIMARY KEY ("policy","key_hash","rule_name")
);
