-- CreateTable
CREATE TABLE "usage_costed_policies" (
    "policy" TEXT NOT NULL,

    CONSTRAINT "usage_costed_policies_pkey" PRIMARY KEY ("policy")
);
