CREATE TABLE "secret_key_check" (
    "singleton" BOOLEAN NOT NULL DEFAULT true,
    "sealed" JSONB NOT NULL,

    CONSTRAINT "secret_key_check_pkey" PRIMARY KEY ("singleton")
);
